//! A running plugin, and the calls into it.

use std::sync::Arc;

use kubehook_cluster::Object;
use kubehook_informer::{Change, Event};
use kubehook_sandbox::{Fault, Folder, Guest, SandboxStore, WasiOptions, Yields};
use tracing::Level;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, Resource, TypedFunc};

use crate::bindings::EventResource;
use crate::bindings::Plugin;
use crate::bindings::exports::kubehook::plugin::handlers;
use crate::grants::describe_refusal;
use crate::host_state::{CallKind, HostState};
use crate::transcript::Script;
use crate::{
    AdmissionRequest, CallResult, Dependent, Effects, Failure, InstanceContext, KeyValueStore, LinkError,
    LinkedComponent, PluginLogger, inbound,
};

type HandlerResult = Result<(), handlers::Failure>;
type Hook<Parameters> = TypedFunc<Parameters, (HandlerResult,)>;
type OnMutate = TypedFunc<(Resource<EventResource>, Resource<Object>), (Result<String, handlers::Failure>,)>;

/// The optional exports. Generated bindings require every export, so these are looked up by name.
#[derive(Clone, Copy)]
struct Hooks {
    on_timer: Hook<(String,)>,
    on_finalize: Hook<(Resource<EventResource>, Resource<Object>)>,
    on_configure: Hook<(String,)>,
    on_request: TypedFunc<inbound::Parameters, (Result<inbound::WitResponse, handlers::Failure>,)>,
}

impl Hooks {
    fn find(
        store: &mut Store<Guest<HostState>>,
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

/// The arguments of a call for an object.
pub struct EventArguments<'a> {
    /// The name of the subscription that delivered the event.
    pub subscription: &'a Arc<str>,
    /// The event.
    pub event: &'a Event,
    /// The number of this attempt, counted from 1.
    pub attempt: u32,
    /// The object to record the call's cache lookups for.
    pub dependent: Option<Dependent>,
}

/// One of the two rounds in which the API server asks its webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The plugin may change the object.
    Mutate,
    /// The plugin may refuse the request.
    Validate,
}

impl Phase {
    /// Both phases, in the order in which they run.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// The phase's name in paths, traces and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// The arguments of a call at admission.
pub struct ReviewArguments<'a> {
    /// Whether the call goes to `on-mutate`, or to the handler for `event`.
    pub phase: Phase,
    /// The name of the subscription that covers the object.
    pub subscription: &'a Arc<str>,
    /// An add or a delete of the object.
    pub event: &'a Event,
    /// The request, unless the object is the old one of an update.
    pub request: Option<Arc<AdmissionRequest>>,
}

/// One instance of a plugin. After [`Failure::Fault`] it must be dropped.
pub struct Instance {
    store: SandboxStore<HostState>,
    plugin: Plugin,
    hooks: Option<Hooks>,
    on_mutate: Option<OnMutate>,
    folders: Vec<Folder>,
}

impl Instance {
    /// Instantiates `component`. Call [`init`](Self::init) before any event.
    pub async fn new(component: &LinkedComponent, context: InstanceContext, yields: Yields) -> Result<Self, Failure> {
        let limits = context.limits;
        let logger = context.logger.clone();
        let clock = context.informers.clock().clone();
        let seed = clock.draw_seed();
        let folders = context.folders();
        let host = HostState::new(context, component);
        let recorder = host.recorder.clone();
        let date = Arc::new(move || recorder.date(clock.date()));
        let recorder = host.recorder.clone();
        let random = Arc::new(move |drawn| recorder.random(drawn));
        let wasi_options = WasiOptions { date, random, seed, folders: folders.clone(), yields };
        let mut store =
            SandboxStore::new(&component.sandbox, limits, wasi_options, host).map_err(Failure::Permanent)?;
        let started = store.call(|store| async move {
            let instance = component.linked.instance_pre().instantiate_async(&mut *store).await?;
            // wasmtime can check the types of exports only on an instance.
            let hooks = component.hooks.as_ref().map(|interface| Hooks::find(store, &instance, interface)).transpose();
            let on_mutate = component.on_mutate.map(|index| instance.get_typed_func(&mut *store, index)).transpose();
            Ok(Plugin::new(store, &instance).and_then(|plugin| Ok((plugin, hooks?, on_mutate?))))
        });
        match started.await {
            Ok(Ok((plugin, hooks, on_mutate))) => Ok(Self { store, plugin, hooks, on_mutate, folders }),
            Ok(Err(error)) => Err(Failure::Permanent(LinkError::Mismatch(format!("{error:#}")).to_string())),
            Err(fault) => Err(fault_to_failure(&fault, &store.take_printed().stderr, &logger)),
        }
    }

    /// Returns the plugin's manifest as JSON.
    pub async fn manifest(&mut self) -> Result<String, Failure> {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let manifest = self.store.call(|store| handlers.call_manifest(store)).await;
        manifest.map_err(|fault| {
            fault_to_failure(&fault, &self.store.take_printed().stderr, &self.store.host().context.logger)
        })
    }

    /// Calls `init` with the plugin's `config`, and then `on-configure` if it has ConfigMaps. Both are JSON.
    pub async fn init(&mut self, config: &str, config_maps: Option<&str>) -> CallResult {
        let handlers = self.plugin.kubehook_plugin_handlers();
        let mut returned = self.store.call(|store| handlers.call_init(store, config)).await;
        if let (Ok(Ok(())), Some(json), Some(hooks)) = (&returned, config_maps, self.hooks) {
            returned = self.call_hook(hooks.on_configure, json).await;
        }
        self.finish_call(returned)
    }

    /// Calls `on-configure` with the JSON of the plugin's ConfigMaps, after they have changed.
    pub async fn on_configure(&mut self, json: &str) -> CallResult {
        let Some(hooks) = self.hooks else { return self.finish_call(Ok(Ok(()))) };
        let returned = self.call_hook(hooks.on_configure, json).await;
        self.finish_call(returned)
    }

    /// Tells the plugin that a timer is due.
    pub async fn on_timer(&mut self, name: &str) -> CallResult {
        let Some(hooks) = self.hooks else { return self.finish_call(Ok(Ok(()))) };
        self.store.host().call = CallKind::Other("timer");
        let returned = self.call_hook(hooks.on_timer, name).await;
        self.finish_call(returned)
    }

    /// Calls `on-request`. The response is in the effects.
    pub async fn on_request(&mut self, request: &http::Request<bytes::Bytes>) -> CallResult {
        let Some(hooks) = self.hooks else { return self.finish_call(Ok(Ok(()))) };
        self.store.host().call = CallKind::Other("request");
        let parameters = inbound::parameters(request);
        let returned =
            self.store.call(|store| async move { Ok(hooks.on_request.call_async(store, parameters).await?.0) }).await;
        let invalid_response = |why| handlers::Failure::Permanent(format!("its response cannot be sent: {why}"));
        let keep = |answer: inbound::WitResponse| {
            self.store.host().effects.response = Some(Box::new(answer.into_response().map_err(invalid_response)?));
            Ok(())
        };
        let returned = returned.map(|answered| answered.and_then(keep));
        self.finish_call(returned)
    }

    async fn call_hook(&mut self, hook: Hook<(String,)>, text: &str) -> Result<HandlerResult, Fault> {
        self.store.call(|store| async move { Ok(hook.call_async(store, (text.to_owned(),)).await?.0) }).await
    }

    /// Gives the next call of a replay its answers.
    pub fn set_script(&mut self, script: Script) {
        self.store.host().recorder.set_script(script);
    }

    /// The bytes that count against the instance's memory limit.
    pub fn memory(&self) -> u64 {
        self.store.memory()
    }

    /// The folders that the instance was started with. Revoking one takes a new instance.
    pub fn folders(&self) -> &[Folder] {
        &self.folders
    }

    /// Gives the instance another key-value store, and returns the previous one.
    pub fn replace_state(&mut self, state: KeyValueStore) -> KeyValueStore {
        std::mem::replace(&mut self.store.host().context.state, state)
    }

    /// Tells the plugin that it has been called for everything that existed.
    pub async fn on_synced(&mut self) -> CallResult {
        self.store.host().call = CallKind::Other("synced");
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.store.call(|store| handlers.call_on_synced(store)).await;
        self.finish_call(returned)
    }

    /// Calls the handler for an event.
    pub async fn on_event(&mut self, arguments: EventArguments<'_>) -> CallResult {
        self.call_with_event(arguments, None).await
    }

    /// Calls `on-finalize` for the event's object.
    pub async fn on_finalize(&mut self, arguments: EventArguments<'_>) -> CallResult {
        let Some(hooks) = self.hooks else { return self.finish_call(Ok(Ok(()))) };
        self.call_with_event(arguments, Some(hooks)).await
    }

    /// Makes a call at admission. The findings or the patch are in the effects.
    pub async fn review(&mut self, arguments: ReviewArguments<'_>) -> CallResult {
        let ReviewArguments { phase, subscription, event, request } = arguments;
        let host = self.store.host();
        request
            .iter()
            .flat_map(|request| &request.old)
            .chain([&event.object])
            .for_each(|object| host.note_given(object));
        host.request = request;
        match phase {
            Phase::Validate => self.on_event(EventArguments { subscription, event, attempt: 1, dependent: None }).await,
            Phase::Mutate => self.on_mutate(subscription, event).await,
        }
    }

    async fn on_mutate(&mut self, subscription: &Arc<str>, event: &Event) -> CallResult {
        let Some(on_mutate) = self.on_mutate else { return self.finish_call(Ok(Ok(()))) };
        self.store.host().log.begin_call(event.object.clone());
        self.store.host().call = CallKind::Event(event.clone());
        let event_handle = EventResource {
            subscription: Arc::clone(subscription),
            event: event.clone(),
            attempt: 1,
            is_finalize: false,
        };
        let returned = self.store.call(|store| async move {
            let event_handle = store.data_mut().host.handles.push(event_handle)?;
            let object = store.data_mut().host.handles.push(event.object.clone())?;
            let (patch,) = on_mutate.call_async(&mut *store, (borrow(&event_handle), borrow(&object))).await?;
            let host = &mut store.data_mut().host;
            host.handles.delete(object)?;
            host.handles.delete(event_handle)?;
            if !host.effects.findings.is_empty() {
                host.rejected_finding = Some("`on-mutate` cannot report; do that in the add handler".to_owned());
            }
            Ok(patch.map(|patch| host.effects.patch = Some(patch.into())))
        });
        let returned = returned.await;
        self.finish_call(returned)
    }

    async fn call_with_event(&mut self, arguments: EventArguments<'_>, finalize: Option<Hooks>) -> CallResult {
        let EventArguments { subscription, event, attempt, dependent } = arguments;
        self.store.host().dependent = dependent;
        self.store.host().is_finalizing = finalize.is_some();
        self.store.host().log.begin_call(event.object.clone());
        if let Change::Update { old } = &event.change {
            self.store.host().note_given(old);
        }
        self.store.host().note_given(&event.object);
        self.store.host().call = CallKind::Event(event.clone());
        let event_handle = EventResource {
            subscription: Arc::clone(subscription),
            event: event.clone(),
            attempt,
            is_finalize: finalize.is_some(),
        };
        let handlers = self.plugin.kubehook_plugin_handlers();
        let returned = self.store.call(|store| async move {
            let event_handle = store.data_mut().host.handles.push(event_handle)?;
            let object = store.data_mut().host.handles.push(event.object.clone())?;
            let borrowed_event = borrow(&event_handle);
            let borrowed_object = borrow(&object);
            let returned = match (&event.change, finalize) {
                (_, Some(hooks)) => {
                    hooks.on_finalize.call_async(&mut *store, (borrowed_event, borrowed_object)).await?.0
                }
                (Change::Add { .. }, _) => handlers.call_on_add(&mut *store, borrowed_event, borrowed_object).await?,
                (Change::Update { old }, _) => {
                    let old = store.data_mut().host.handles.push(old.clone())?;
                    let returned =
                        handlers.call_on_update(&mut *store, borrowed_event, borrow(&old), borrowed_object).await?;
                    store.data_mut().host.handles.delete(old)?;
                    returned
                }
                (Change::Delete { .. }, _) => {
                    handlers.call_on_delete(&mut *store, borrowed_event, borrowed_object).await?
                }
                (Change::Resync { .. }, _) => {
                    handlers.call_on_resync(&mut *store, borrowed_event, borrowed_object).await?
                }
            };
            store.data_mut().host.handles.delete(object)?;
            store.data_mut().host.handles.delete(event_handle)?;
            Ok(returned)
        });
        let returned = returned.await;
        self.finish_call(returned)
    }

    /// Collects the call's result, output and effects, and resets the host's state for the next call.
    fn finish_call(&mut self, returned: Result<HandlerResult, Fault>) -> CallResult {
        let mut printed = self.store.take_printed();
        let refusals = self.store.take_refusals();
        let host = self.store.host();
        for refusal in refusals {
            host.log.write(Level::WARN, &describe_refusal(&refusal, &host.context.authorizer.settings_path));
        }
        let logger = &host.context.logger;
        let rejected_finding = host.rejected_finding.take();
        let result = match returned {
            Ok(Ok(())) => rejected_finding.map_or(Ok(()), |why| {
                Err(Failure::Permanent(logger.sanitize(&format!("a finding cannot be taken: {why}"))))
            }),
            Ok(Err(handlers::Failure::Retry(message))) => Err(Failure::Retry(logger.sanitize(&message))),
            Ok(Err(handlers::Failure::Permanent(message))) => Err(Failure::Permanent(logger.sanitize(&message))),
            Err(fault) => Err(fault_to_failure(&fault, &std::mem::take(&mut printed.stderr), logger)),
        };
        host.log.end_call(&printed);
        host.call = CallKind::Setup;
        host.dependent = None;
        host.request = None;

        let mut output = printed.stdout;
        if matches!(result, Err(Failure::Fault(_))) {
            // Drop a last line that the trap cut short, since it would look complete.
            output.truncate(output.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1));
        } else if output.last().is_some_and(|byte| *byte != b'\n') {
            output.push(b'\n');
        }
        let transcript = host.recorder.finish(&output);
        output.append(&mut host.dry_run_output.take());
        let unsent_request = host.unsent_request.lock().take();
        host.effects.findings.extend(unsent_request.as_deref().map(crate::Finding::request_not_sent));
        let effects = std::mem::take(&mut host.effects);
        let effects = if result.is_ok() {
            effects
        } else {
            let Effects { retry_after, written, own_changes, has_warned, .. } = effects;
            Effects { retry_after, written, own_changes, has_warned, ..Effects::default() }
        };
        CallResult { effects: Effects { output, transcript, ..effects }, result }
    }
}

fn borrow<T: 'static>(owned: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(owned.rep())
}

/// Describes a fault, and adds the end of the guest's stderr, which holds a panic's message.
fn fault_to_failure(fault: &Fault, stderr: &[u8], logger: &PluginLogger) -> Failure {
    const LAST_LINES: usize = 20;
    let stderr = String::from_utf8_lossy(stderr);
    let stderr = logger.masked(&stderr);
    // Rust's hint to set RUST_BACKTRACE is useless, since a plugin has no environment.
    let lines: Vec<&str> = stderr.lines().filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE")).collect();
    let message = match lines[lines.len().saturating_sub(LAST_LINES)..].join("\n") {
        nothing if nothing.is_empty() => fault.to_string(),
        stderr_tail => format!("{fault}: {stderr_tail}"),
    };
    Failure::Fault(logger.sanitize(&message))
}
