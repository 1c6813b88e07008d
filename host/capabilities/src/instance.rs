//! A running plugin, and the calls into it.

use std::sync::Arc;

use kubehook_cluster::Object;
use kubehook_informer::{Change, Event};
use kubehook_sandbox::{Fault, Folder, Guest, SandboxStore, WasiOptions};
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, Resource, TypedFunc};

use crate::bindings::Plugin;
use crate::bindings::exports::kubehook::plugin::handlers;
use crate::interfaces::events::EventResource;
use crate::interfaces::{Call, Host};
use crate::{
    CallResult, Effects, Failure, InstanceContext, KeyValueStore, LinkError, LinkedComponent, PluginLogger, inbound,
};

type Verdict = Result<(), handlers::Failure>;
type Hook<Parameters> = TypedFunc<Parameters, (Verdict,)>;

/// The exports that a plugin need not have, which is why the generated bindings cannot hold them.
#[derive(Clone, Copy)]
struct Hooks {
    on_timer: Hook<(String,)>,
    on_finalize: Hook<(Resource<EventResource>, Resource<Object>)>,
    on_configure: Hook<(String,)>,
    on_request: TypedFunc<inbound::Parameters, (Result<inbound::Answer, handlers::Failure>,)>,
}

impl Hooks {
    fn find(
        store: &mut Store<Guest<Host>>,
        instance: &wasmtime::component::Instance,
        interface: &ComponentExportIndex,
    ) -> wasmtime::Result<Self> {
        let [on_timer, on_finalize, on_configure, on_request] =
            ["on-timer", "on-finalize", "on-configure", "on-request"].map(|name| {
                instance
                    .get_export_index(&mut *store, Some(interface), name)
                    .ok_or_else(|| wasmtime::format_err!("its hooks have no {name}"))
            });
        Ok(Self {
            on_timer: instance.get_typed_func(&mut *store, on_timer?)?,
            on_finalize: instance.get_typed_func(&mut *store, on_finalize?)?,
            on_configure: instance.get_typed_func(&mut *store, on_configure?)?,
            on_request: instance.get_typed_func(&mut *store, on_request?)?,
        })
    }
}

/// One instance of a plugin. After [`Failure::Fault`] it must be dropped.
pub struct Instance {
    cell: SandboxStore<Host>,
    plugin: Plugin,
    hooks: Option<Hooks>,
    folders: Vec<Folder>,
}

impl Instance {
    /// Instantiates `code`. It needs [`init`](Self::init) before any event.
    pub async fn new(code: &LinkedComponent, context: InstanceContext) -> Result<Self, Failure> {
        let (limits, logger, clock) = (context.limits, context.logger.clone(), context.informers.clock().clone());
        let (seed, folders) = (clock.draw_seed(), context.authorizer.folders());
        let wasi_options = WasiOptions { date: Arc::new(move || clock.date()), seed, folders: folders.clone() };
        let host = Host::new(context, code.has_hooks());
        let mut cell = SandboxStore::new(&code.sandbox, limits, wasi_options, host).map_err(Failure::Permanent)?;
        let started = cell.call(|store| async move {
            let instance = code.linked.instance_pre().instantiate_async(&mut *store).await?;
            // The types of exports can be checked only now.
            let hooks = code.hooks.as_ref().map(|interface| Hooks::find(store, &instance, interface)).transpose();
            Ok(Plugin::new(store, &instance).and_then(|plugin| Ok((plugin, hooks?))))
        });
        match started.await {
            Ok(Ok((plugin, hooks))) => Ok(Self { cell, plugin, hooks, folders }),
            Ok(Err(error)) => Err(Failure::Permanent(LinkError::Mismatch(format!("{error:#}")).to_string())),
            Err(fault) => Err(explain(&fault, &cell.take_printed().stderr, &logger)),
        }
    }

    /// The JSON of the plugin's manifest.
    pub async fn manifest(&mut self) -> Result<String, Failure> {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let manifest = self.cell.call(|store| handlers.call_manifest(store)).await;
        manifest.map_err(|fault| explain(&fault, &self.cell.take_printed().stderr, &self.cell.host().context.logger))
    }

    /// Hands the plugin its `config`, and then its ConfigMaps if it has any, both as JSON.
    pub async fn init(&mut self, config: &str, config_maps: Option<&str>) -> CallResult {
        let (handlers, hooks) = (self.plugin.kubehook_plugin_handlers(), self.hooks);
        let mut returned = self.cell.call(|store| handlers.call_init(store, config)).await;
        if let (Ok(Ok(())), Some(json), Some(hooks)) = (&returned, config_maps, hooks) {
            returned = self.call_hook(hooks.on_configure, json).await;
        }
        self.conclude(returned)
    }

    /// Hands the plugin the JSON of its ConfigMaps after a change.
    pub async fn on_configure(&mut self, json: &str) -> CallResult {
        let Some(hooks) = self.hooks else { return self.conclude(Ok(Ok(()))) };
        let returned = self.call_hook(hooks.on_configure, json).await;
        self.conclude(returned)
    }

    /// Tells the plugin that a timer is due.
    pub async fn on_timer(&mut self, name: &str) -> CallResult {
        let Some(hooks) = self.hooks else { return self.conclude(Ok(Ok(()))) };
        self.cell.host().call = Call::Other;
        let returned = self.call_hook(hooks.on_timer, name).await;
        self.conclude(returned)
    }

    /// Has the plugin answer an HTTP request.
    pub async fn on_request(&mut self, request: &http::Request<bytes::Bytes>) -> CallResult {
        let Some(hooks) = self.hooks else { return self.conclude(Ok(Ok(()))) };
        self.cell.host().call = Call::Other;
        let parameters = inbound::parameters(request);
        let returned =
            self.cell.call(|store| async move { Ok(hooks.on_request.call_async(store, parameters).await?.0) }).await;
        let unfit = |why| handlers::Failure::Permanent(format!("its response cannot be sent: {why}"));
        let keep = |answer: inbound::Answer| {
            self.cell.host().effects.response = Some(Box::new(answer.into_response().map_err(unfit)?));
            Ok(())
        };
        let returned = returned.map(|answered| answered.and_then(keep));
        self.conclude(returned)
    }

    async fn call_hook(&mut self, hook: Hook<(String,)>, text: &str) -> Result<Verdict, Fault> {
        self.cell.call(|store| async move { Ok(hook.call_async(store, (text.to_owned(),)).await?.0) }).await
    }

    /// The bytes that count against its limit.
    pub fn memory(&self) -> u64 {
        self.cell.memory()
    }

    /// The folders that the instance was started with. They cannot be taken from it.
    pub fn folders(&self) -> &[Folder] {
        &self.folders
    }

    /// Gives the instance another state, and returns the one that it had.
    pub fn replace_state(&mut self, state: KeyValueStore) -> KeyValueStore {
        std::mem::replace(&mut self.cell.host().context.state, state)
    }

    /// Tells the plugin that it has been called for everything that existed.
    pub async fn on_synced(&mut self) -> CallResult {
        self.cell.host().call = Call::Other;
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.cell.call(|store| handlers.call_on_synced(store)).await;
        self.conclude(returned)
    }

    /// Calls the handler for `event`.
    pub async fn on_event(&mut self, subscription: &Arc<str>, event: &Event, attempt: u32) -> CallResult {
        self.call_about(subscription, event, attempt, None).await
    }

    /// Has the plugin clean up after the event's object.
    pub async fn on_finalize(&mut self, subscription: &Arc<str>, event: &Event, attempt: u32) -> CallResult {
        let Some(hooks) = self.hooks else { return self.conclude(Ok(Ok(()))) };
        self.call_about(subscription, event, attempt, Some(hooks)).await
    }

    async fn call_about(
        &mut self,
        subscription: &Arc<str>,
        event: &Event,
        attempt: u32,
        finalize: Option<Hooks>,
    ) -> CallResult {
        self.cell.host().log.about(event.object.clone());
        self.cell.host().call = Call::Event(event.clone());
        let occasion = EventResource { subscription: Arc::clone(subscription), event: event.clone(), attempt };
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.cell.call(|store| async move {
            let occasion = store.data_mut().host.handles.push(occasion)?;
            let object = store.data_mut().host.handles.push(event.object.clone())?;
            let (lent_occasion, lent_object) = (lend(&occasion), lend(&object));
            let returned = match (&event.change, finalize) {
                (_, Some(hooks)) => hooks.on_finalize.call_async(&mut *store, (lent_occasion, lent_object)).await?.0,
                (Change::Add { .. }, _) => handlers.call_on_add(&mut *store, lent_occasion, lent_object).await?,
                (Change::Update { old }, _) => {
                    let old = store.data_mut().host.handles.push(old.clone())?;
                    let returned = handlers.call_on_update(&mut *store, lent_occasion, lend(&old), lent_object).await?;
                    store.data_mut().host.handles.delete(old)?;
                    returned
                }
                (Change::Delete { .. }, _) => handlers.call_on_delete(&mut *store, lent_occasion, lent_object).await?,
                (Change::Resync { .. }, _) => handlers.call_on_resync(&mut *store, lent_occasion, lent_object).await?,
            };
            store.data_mut().host.handles.delete(object)?;
            store.data_mut().host.handles.delete(occasion)?;
            Ok(returned)
        });
        let returned = returned.await;
        self.conclude(returned)
    }

    fn conclude(&mut self, returned: Result<Verdict, Fault>) -> CallResult {
        let mut printed = self.cell.take_printed();
        let host = self.cell.host();
        let (logger, lost_finding) = (&host.context.logger, host.lost_finding.take());
        let result = match returned {
            Ok(Ok(())) => lost_finding.map_or(Ok(()), |why| {
                Err(Failure::Permanent(logger.sanitize(&format!("a finding cannot be taken: {why}"))))
            }),
            Ok(Err(handlers::Failure::Retry(message))) => Err(Failure::Retry(logger.sanitize(&message))),
            Ok(Err(handlers::Failure::Permanent(message))) => Err(Failure::Permanent(logger.sanitize(&message))),
            Err(fault) => Err(explain(&fault, &std::mem::take(&mut printed.stderr), logger)),
        };
        host.log.end_call(&printed);
        host.call = Call::Setup;

        let mut output = printed.stdout;
        if matches!(result, Err(Failure::Fault(_))) {
            // A line that a trap cut short would pass for a whole one.
            output.truncate(output.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1));
        } else if output.last().is_some_and(|byte| *byte != b'\n') {
            output.push(b'\n');
        }
        output.append(&mut host.reports.take());
        let asked = std::mem::take(&mut host.effects);
        let asked = if result.is_ok() {
            asked
        } else {
            Effects { retry_after: asked.retry_after, written: asked.written, ..Effects::default() }
        };
        CallResult { effects: Effects { output, ..asked }, result }
    }
}

fn lend<T: 'static>(owned: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(owned.rep())
}

/// A fault with the guest's last words, which is where a panic's message is.
fn explain(fault: &Fault, stderr: &[u8], logger: &PluginLogger) -> Failure {
    const LAST_LINES: usize = 20;
    let stderr = String::from_utf8_lossy(stderr);
    let stderr = logger.masked(&stderr);
    // A plugin has no environment in which to follow Rust's advice.
    let lines: Vec<&str> = stderr.lines().filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE")).collect();
    let message = match lines[lines.len().saturating_sub(LAST_LINES)..].join("\n") {
        nothing if nothing.is_empty() => fault.to_string(),
        last_words => format!("{fault}: {last_words}"),
    };
    Failure::Fault(logger.sanitize(&message))
}
