//! A running plugin, and the calls into it.

use std::sync::Arc;

use kubehook_cluster::{Clock, Source};
use kubehook_informer::{Change, Event};
use kubehook_sandbox::{Cell, Fault, Limits};
use wasmtime::component::Resource;

use crate::bindings::Plugin;
use crate::bindings::exports::kubehook::plugin::handlers;
use crate::interfaces::Host;
use crate::interfaces::events::Occasion;
use crate::interfaces::log::clipped;
use crate::{Code, Effects, Failure, Finished, LinkError, State};

type Returned = Result<Result<(), handlers::Failure>, Fault>;

/// What an instance's host functions reach.
#[derive(Clone)]
pub struct Surroundings {
    /// The plugin's name in the log.
    pub plugin: Arc<str>,
    /// Its limits on memory and time.
    pub limits: Limits,
    /// Its keys and values.
    pub state: State,
    /// The cluster, for live reads.
    pub source: Arc<dyn Source>,
    /// The date that it sees.
    pub clock: Clock,
}

/// One instance of a plugin. After [`Failure::Fault`] it must be dropped.
pub struct Instance {
    cell: Cell<Host>,
    plugin: Plugin,
}

impl Instance {
    /// Instantiates `code`. It needs [`init`](Self::init) before any event.
    pub async fn new(code: &Code, surroundings: Surroundings) -> Result<Self, Failure> {
        let (limits, clock) = (surroundings.limits, surroundings.clock.clone());
        let mut cell = Cell::new(&code.sandbox, limits, Arc::new(move || clock.date()), Host::new(surroundings));
        let started = cell.call(|store| async move {
            let instance = code.linked.instance_pre().instantiate_async(&mut *store).await?;
            // The types of exports can be checked only now.
            Ok(Plugin::new(store, &instance))
        });
        match started.await {
            Ok(Ok(plugin)) => Ok(Self { cell, plugin }),
            Ok(Err(error)) => Err(Failure::Permanent(LinkError::Mismatch(format!("{error:#}")).to_string())),
            Err(fault) => Err(explain(&fault, &cell.take_printed().stderr)),
        }
    }

    /// The JSON of the plugin's manifest.
    pub async fn manifest(&mut self) -> Result<String, Failure> {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let manifest = self.cell.call(|store| handlers.call_manifest(store)).await;
        manifest.map_err(|fault| explain(&fault, &self.cell.take_printed().stderr))
    }

    /// Hands the plugin its configuration, as JSON.
    pub async fn init(&mut self, config: &str) -> Finished {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.cell.call(|store| handlers.call_init(store, config)).await;
        self.conclude(returned)
    }

    /// Gives the instance another state, and returns the one that it had.
    pub fn replace_state(&mut self, state: State) -> State {
        std::mem::replace(&mut self.cell.host().surroundings.state, state)
    }

    /// Tells the plugin that it has been called for everything that existed.
    pub async fn on_synced(&mut self) -> Finished {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.cell.call(|store| handlers.call_on_synced(store)).await;
        self.conclude(returned)
    }

    /// Calls the handler for `event`.
    pub async fn on_event(&mut self, subscription: &Arc<str>, event: &Event, attempt: u32) -> Finished {
        self.cell.host().log.about(event.object.clone());
        let occasion = Occasion { subscription: Arc::clone(subscription), event: event.clone(), attempt };
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.cell.call(|store| async move {
            let occasion = store.data_mut().host.handles.push(occasion)?;
            let object = store.data_mut().host.handles.push(event.object.clone())?;
            let (lent_occasion, lent_object) = (lend(&occasion), lend(&object));
            let returned = match &event.change {
                Change::Add { .. } => handlers.call_on_add(&mut *store, lent_occasion, lent_object).await?,
                Change::Update { old } => {
                    let old = store.data_mut().host.handles.push(old.clone())?;
                    let returned = handlers.call_on_update(&mut *store, lent_occasion, lend(&old), lent_object).await?;
                    store.data_mut().host.handles.delete(old)?;
                    returned
                }
                Change::Delete { .. } => handlers.call_on_delete(&mut *store, lent_occasion, lent_object).await?,
                Change::Resync { .. } => handlers.call_on_resync(&mut *store, lent_occasion, lent_object).await?,
            };
            store.data_mut().host.handles.delete(object)?;
            store.data_mut().host.handles.delete(occasion)?;
            Ok(returned)
        });
        let returned = returned.await;
        self.conclude(returned)
    }

    fn conclude(&mut self, returned: Returned) -> Finished {
        let mut printed = self.cell.take_printed();
        let host = self.cell.host();
        let result = match returned {
            Ok(Ok(())) => Ok(()),
            Ok(Err(handlers::Failure::Retry(message))) => Err(Failure::Retry(clipped(&message).into_owned())),
            Ok(Err(handlers::Failure::Permanent(message))) => Err(Failure::Permanent(clipped(&message).into_owned())),
            Err(fault) => Err(explain(&fault, &std::mem::take(&mut printed.stderr))),
        };
        host.log.end_call(&printed);

        let mut output = printed.stdout;
        if matches!(result, Err(Failure::Fault(_))) {
            // A line that a trap cut short would pass for a whole one.
            output.truncate(output.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1));
        } else if output.last().is_some_and(|byte| *byte != b'\n') {
            output.push(b'\n');
        }
        let asked = std::mem::take(&mut host.effects);
        Finished { effects: Effects { output, ..if result.is_ok() { asked } else { Effects::default() } }, result }
    }
}

fn lend<T: 'static>(owned: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(owned.rep())
}

/// A fault with the guest's last words, which is where a panic's message is.
fn explain(fault: &Fault, stderr: &[u8]) -> Failure {
    const LAST_LINES: usize = 20;
    let stderr = String::from_utf8_lossy(stderr);
    // A plugin has no environment in which to follow Rust's advice.
    let lines: Vec<&str> = stderr.lines().filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE")).collect();
    let message = match lines[lines.len().saturating_sub(LAST_LINES)..].join("\n") {
        nothing if nothing.is_empty() => fault.to_string(),
        last_words => format!("{fault}: {last_words}"),
    };
    Failure::Fault(clipped(&message).into_owned())
}
