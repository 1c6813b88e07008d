//! What [`export!`](crate::export) expands to. Not for direct use.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::marker::PhantomData;

use crate::bindings::exports::kubehook::plugin::handlers::{self, Failure, Guest};
use crate::bindings::exports::kubehook::plugin::{hooks, mutation};
use crate::bindings::kubehook::plugin::subscriptions;
use crate::{Config, Error, Event, LiveConfigMap, Object, Plugin, Result, inbound, json, log, partial};

/// Makes a type that implements [`Plugin`](crate::Plugin) the plugin of this crate.
///
/// Unless the manifest sets a version, it is that of the crate.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        const _: () = {
            struct ThisCrate;

            impl $crate::glue::Exported for ThisCrate {
                type Plugin = $plugin;
                const VERSION: Option<&str> = option_env!("CARGO_PKG_VERSION");
            }

            type Handlers = $crate::glue::Handlers<ThisCrate>;

            #[cfg(target_family = "wasm")]
    $crate::bindings::export_handlers!(Handlers with_types_in $crate::bindings);

            // Native linkers refuse the exports' names, and a plugin's unit tests are built natively.
            #[cfg(not(target_family = "wasm"))]
            const _: Option<Handlers> = None;
        };
    };
}

pub trait Exported {
    type Plugin: Plugin;
    const VERSION: Option<&str>;
}

pub struct Handlers<E>(PhantomData<E>);

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    /// Set by the default `on_change`.
    pub(crate) static WAS_UNHANDLED: Cell<bool> = const { Cell::new(false) };
}

struct Instance<P> {
    plugin: P,
    handlers: crate::Handlers<P>,
}

impl<P: Plugin> Instance<P> {
    fn new(config: Config) -> Result<Self> {
        let handlers = P::handlers();
        check_finalizers(&handlers)?;
        Ok(Self { plugin: P::new(config)?, handlers })
    }
}

impl<E: Exported> Handlers<E> {
    fn call<T>(handler: impl FnOnce(&mut Instance<E::Plugin>) -> Result<T>) -> Result<T, Failure> {
        finish(INSTANCE.with_borrow_mut(|slot| match slot.as_mut().and_then(|instance| instance.downcast_mut()) {
            Some(instance) => handler(instance),
            None => Err(Error::permanent("the host called a handler before init")),
        }))
    }

    /// Runs an update or a resync. A policy's call that no handler takes would clear its findings.
    fn call_or_add(
        event: &Event,
        object: &Object,
        handler: impl FnOnce(&mut Instance<E::Plugin>) -> Result<()>,
    ) -> Result<(), Failure> {
        Self::call(|instance| {
            WAS_UNHANDLED.set(false);
            handler(instance)?;
            if WAS_UNHANDLED.get() && event.is_reevaluation() {
                instance.handlers.add(&mut instance.plugin, event, object)?;
            }
            Ok(())
        })
    }
}

/// Output that waits in a buffer would otherwise come out with a later call, or never.
fn finish<T>(result: Result<T>) -> Result<T, Failure> {
    std::io::stdout().flush().ok();
    partial::take_failure().map_or(result, Err).map_err(Error::into_failure)
}

/// Without a handler, the host would release each object with nothing cleaned up.
fn check_finalizers<P: Plugin>(handlers: &crate::Handlers<P>) -> Result<()> {
    let mut with_finalizer = subscriptions::current().into_iter().filter(|subscription| subscription.finalizer);
    let unhandled = with_finalizer.find(|own| !handlers.finalizes(&own.name) && !handlers.finalizes(&own.kind));
    match unhandled.filter(|_| subscriptions::has_default_finalize()) {
        Some(subscription) => Err(Error::permanent(format!(
            "subscription `{}` has a finalizer, but the plugin has no finalize handler\n\
             write `on_finalize`, or set `finalizer: false` and run `kubehook release`",
            subscription.name
        ))),
        None => Ok(()),
    }
}

impl<E: Exported> Guest for Handlers<E> {
    fn manifest() -> String {
        E::Plugin::manifest().into_json(E::VERSION)
    }

    fn init(config: String) -> Result<(), Failure> {
        log::install();
        let instance = Instance::<E::Plugin>::new(Config(config));
        finish(instance.map(|instance| INSTANCE.set(Some(Box::new(instance)))))
    }

    fn on_add(event: &handlers::Event, object: &handlers::Object) -> Result<(), Failure> {
        Self::call(|Instance { plugin, handlers }| handlers.add(plugin, Event::lent(event), Object::lent(object)))
    }

    fn on_update(event: &handlers::Event, old: &handlers::Object, object: &handlers::Object) -> Result<(), Failure> {
        let (event, object) = (Event::lent(event), Object::lent(object));
        Self::call_or_add(event, object, |Instance { plugin, handlers }| {
            handlers.update(plugin, event, Object::lent(old), object)
        })
    }

    fn on_delete(event: &handlers::Event, object: &handlers::Object) -> Result<(), Failure> {
        Self::call(|Instance { plugin, handlers }| handlers.delete(plugin, Event::lent(event), Object::lent(object)))
    }

    fn on_resync(event: &handlers::Event, object: &handlers::Object) -> Result<(), Failure> {
        let (event, object) = (Event::lent(event), Object::lent(object));
        Self::call_or_add(event, object, |Instance { plugin, handlers }| handlers.resync(plugin, event, object))
    }

    fn on_synced() -> Result<(), Failure> {
        Self::call(|instance| instance.plugin.on_synced())
    }
}

impl<E: Exported> hooks::Guest for Handlers<E> {
    fn on_timer(name: String) -> Result<(), Failure> {
        Self::call(|instance| instance.plugin.on_timer(&name))
    }

    fn on_finalize(event: &hooks::Event, object: &hooks::Object) -> Result<(), Failure> {
        Self::call(|Instance { plugin, handlers }| handlers.finalize(plugin, Event::lent(event), Object::lent(object)))
    }

    fn on_configure(maps: String) -> Result<(), Failure> {
        Self::call(|instance| {
            let maps: Vec<LiveConfigMap> = json::decode_object(&maps, "`configMaps`")?;
            instance.plugin.on_configure(&maps)
        })
    }

    fn on_request(query: String, headers: Vec<(String, String)>, body: Vec<u8>) -> Result<hooks::Response, Failure> {
        Self::call(|instance| Ok(instance.plugin.on_request(&inbound::Request { query, headers, body })?.0))
    }
}

impl<E: Exported> mutation::Guest for Handlers<E> {
    fn on_mutate(event: &mutation::Event, object: &mutation::Object) -> Result<String, Failure> {
        Self::call(|instance| Ok(instance.plugin.on_mutate(Event::lent(event), Object::lent(object))?.into_json()))
    }
}
