use crate::bindings::kubehook::plugin::subscriptions;
use crate::{Config, Event, Handlers, LiveConfigMap, Manifest, Object, Patch, Result, inbound};

/// A plugin. Only `manifest` and `new` must be written.
///
/// Each value gets one call at a time. After a panic or a timeout the host drops the value and calls `new`
/// again, as it does on a reload: keep in [`state`](crate::state) what must outlive that.
#[expect(unused_variables, reason = "the names document the defaults")]
pub trait Plugin: Sized + 'static {
    /// What the plugin is called, watches and needs.
    fn manifest() -> Manifest;

    /// Starts an instance.
    fn new(config: Config) -> Result<Self>;

    /// Handlers for single kinds or subscriptions, which take precedence over the methods below.
    fn handlers() -> Handlers<Self> {
        Handlers::new()
    }

    /// Add, update and resync all come here, unless their own methods are written.
    ///
    /// In a policy that lacks this method too, an update or a resync goes to `on_add`.
    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        crate::glue::WAS_UNHANDLED.set(true);
        Ok(())
    }

    /// An object exists that the plugin has not been told of.
    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.on_change(event, object)
    }

    /// An object changed. `old` is the version that the plugin last finished with, and may be partial.
    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        self.on_change(event, object)
    }

    /// Nothing changed, but it is time to look at the object again.
    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.on_change(event, object)
    }

    /// An object was deleted, or left the subscription. `object` is its last known state, and may be partial.
    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        Ok(())
    }

    /// This version of the plugin has had one call for every object that existed when it started.
    fn on_synced(&mut self) -> Result<()> {
        Ok(())
    }

    /// A timer from [`schedule`](crate::schedule) is due.
    fn on_timer(&mut self, name: &str) -> Result<()> {
        Ok(())
    }

    /// An object of a subscription with a [`finalizer`](crate::Subscription::finalizer) is being deleted, or no
    /// longer matches its selectors. The host releases it once this succeeds. It may be called more than once.
    ///
    /// A plugin with such a subscription does not load unless it has this method, or one in [`handlers`](Self::handlers).
    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        // Rust cannot ask whether a method was overridden. This import is linked only if it was not.
        subscriptions::mark_default_finalize();
        Ok(())
    }

    /// The settings' `configMaps` that exist, after `new` and after each change. On an error the last good ones stay.
    fn on_configure(&mut self, maps: &[LiveConfigMap]) -> Result<()> {
        Ok(())
    }

    /// An object is being created or updated, and the plugin is granted `mutate` on it. Answer with [`Object::edit`].
    ///
    /// The call may be repeated on its own result, and must then change nothing. The object may have no name yet.
    fn on_mutate(&mut self, event: &Event, object: &Object) -> Result<Patch> {
        Err(crate::Error::permanent("it is granted `mutate`, and has no `on_mutate`"))
    }

    /// The host took an HTTP request for this plugin, as its settings' `inbound` allows.
    ///
    /// The call is never repeated. After a retry error or a panic the sender gets a 503, and after a permanent one a 500.
    fn on_request(&mut self, request: &inbound::Request) -> Result<inbound::Response> {
        Ok(inbound::Response::new(404).text("this plugin takes no requests"))
    }
}
