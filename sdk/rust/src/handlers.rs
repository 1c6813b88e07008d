use std::collections::BTreeMap;

use crate::{Event, Object, Plugin, Result};

type Handler<P> = fn(&mut P, &Event, &Object) -> Result<()>;
type UpdateHandler<P> = fn(&mut P, &Event, &Object, &Object) -> Result<()>;

/// A plugin's handlers for single kinds or subscriptions. [`Plugin::handlers`] returns them.
///
/// `name` is a kind, such as `Deployment`, or the name of a subscription, which takes precedence. A call that no handler
/// here takes goes to the method of [`Plugin`].
///
/// ```
/// # use kubehook_sdk::prelude::*;
/// # struct Drainer;
/// # impl Drainer {
/// #     fn drain(&mut self, _: &Event, _: &Object) -> Result<()> { Ok(()) }
/// #     fn forget(&mut self, _: &Event, _: &Object) -> Result<()> { Ok(()) }
/// fn handlers() -> Handlers<Self> {
///     Handlers::new().on_change("Node", Self::drain).on_delete("Pod", Self::forget)
/// }
/// # }
/// ```
#[must_use]
pub struct Handlers<P>(BTreeMap<String, Route<P>>);

/// The handlers of one kind or subscription.
struct Route<P> {
    change: Option<Handler<P>>,
    add: Option<Handler<P>>,
    update: Option<UpdateHandler<P>>,
    resync: Option<Handler<P>>,
    delete: Option<Handler<P>>,
    finalize: Option<Handler<P>>,
}

impl<P> Handlers<P> {
    /// No handlers.
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Takes each add, update and resync that has no handler of its own here.
    pub fn on_change(mut self, name: &str, handler: Handler<P>) -> Self {
        self.route(name).change = Some(handler);
        self
    }

    /// Takes the place of [`Plugin::on_add`].
    pub fn on_add(mut self, name: &str, handler: Handler<P>) -> Self {
        self.route(name).add = Some(handler);
        self
    }

    /// Takes the place of [`Plugin::on_update`].
    pub fn on_update(mut self, name: &str, handler: UpdateHandler<P>) -> Self {
        self.route(name).update = Some(handler);
        self
    }

    /// Takes the place of [`Plugin::on_resync`].
    pub fn on_resync(mut self, name: &str, handler: Handler<P>) -> Self {
        self.route(name).resync = Some(handler);
        self
    }

    /// Takes the place of [`Plugin::on_delete`].
    pub fn on_delete(mut self, name: &str, handler: Handler<P>) -> Self {
        self.route(name).delete = Some(handler);
        self
    }

    /// Takes the place of [`Plugin::on_finalize`].
    pub fn on_finalize(mut self, name: &str, handler: Handler<P>) -> Self {
        self.route(name).finalize = Some(handler);
        self
    }

    fn route(&mut self, name: &str) -> &mut Route<P> {
        let empty = Route { change: None, add: None, update: None, resync: None, delete: None, finalize: None };
        self.0.entry(name.to_owned()).or_insert(empty)
    }

    /// The routes for a call, in order of precedence. With no handlers, it asks the host nothing.
    fn routes(&self, event: &Event, object: &Object) -> impl Iterator<Item = &Route<P>> {
        let names = (!self.0.is_empty()).then(|| [event.subscription(), object.kind()]);
        names.into_iter().flatten().filter_map(|name| self.0.get(&name))
    }
}

impl<P> Default for Handlers<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Plugin> Handlers<P> {
    pub(crate) fn add(&self, plugin: &mut P, event: &Event, object: &Object) -> Result<()> {
        let handler = self.routes(event, object).find_map(|route| route.add.or(route.change));
        handler.unwrap_or(P::on_add)(plugin, event, object)
    }

    pub(crate) fn update(&self, plugin: &mut P, event: &Event, old: &Object, object: &Object) -> Result<()> {
        for route in self.routes(event, object) {
            if let Some(update) = route.update {
                return update(plugin, event, old, object);
            }
            if let Some(change) = route.change {
                return change(plugin, event, object);
            }
        }
        plugin.on_update(event, old, object)
    }

    pub(crate) fn resync(&self, plugin: &mut P, event: &Event, object: &Object) -> Result<()> {
        let handler = self.routes(event, object).find_map(|route| route.resync.or(route.change));
        handler.unwrap_or(P::on_resync)(plugin, event, object)
    }

    pub(crate) fn delete(&self, plugin: &mut P, event: &Event, object: &Object) -> Result<()> {
        let handler = self.routes(event, object).find_map(|route| route.delete);
        handler.unwrap_or(P::on_delete)(plugin, event, object)
    }

    pub(crate) fn finalize(&self, plugin: &mut P, event: &Event, object: &Object) -> Result<()> {
        let handler = self.routes(event, object).find_map(|route| route.finalize);
        handler.unwrap_or(P::on_finalize)(plugin, event, object)
    }

    /// Whether this kind or subscription has a finalize handler here.
    pub(crate) fn finalizes(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|route| route.finalize.is_some())
    }
}
