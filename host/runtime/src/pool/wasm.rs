//! The pool that runs a WASM component. It has at most one instance.

use kubehook_capabilities::{CallResult, Effects, Failure, Instance, InstanceContext, KeyValueStore, LinkedComponent};

use super::call::{Call, CallRecord, InitArguments};
use super::interface::Pool;

pub struct WasmPool {
    component: LinkedComponent,
    context: InstanceContext,
    /// The plugin's real state. New instances get a draft of it until `has_adopted_state`.
    state: KeyValueStore,
    has_adopted_state: bool,
    instance: Option<Instance>,
}

impl WasmPool {
    pub fn new(component: LinkedComponent, context: InstanceContext, state: KeyValueStore) -> Self {
        Self { component, context, state, has_adopted_state: false, instance: None }
    }

    async fn init(&mut self, arguments: &InitArguments) -> CallResult {
        self.instance = None;
        let state = if self.has_adopted_state { self.state.clone() } else { self.state.draft() };
        let context = InstanceContext { state, ..self.context.clone() };
        let mut instance = match Instance::new(&self.component, context).await {
            Ok(instance) => instance,
            Err(failure) => return failed(failure),
        };
        let returned = instance.init(&arguments.config, arguments.config_maps.as_deref()).await;
        if returned.result.is_ok() {
            self.instance = Some(instance);
        }
        returned
    }

    /// Whether the instance has other folders open than the plugin's grants allow now.
    fn has_outdated_folders(&self) -> bool {
        let authorizer = &self.context.authorizer;
        !authorizer.own.grants.files.is_empty()
            && self.instance.as_ref().is_some_and(|instance| instance.folders() != authorizer.folders())
    }
}

impl Pool for WasmPool {
    async fn call(&mut self, call: Call, attempt: u32) -> CallRecord {
        let CallResult { result, effects } = match (&call, &mut self.instance) {
            // Starting an instance is rare and takes a large future, which would otherwise be part of every call's.
            (Call::Init(arguments), _) => Box::pin(self.init(arguments)).await,
            (_, None) => failed(Failure::Retry("the plugin has no instance".to_owned())),
            (Call::Event(call), Some(instance)) => {
                instance.on_event(&call.subscription_name, &call.event, attempt).await
            }
            (Call::Finalize(call), Some(instance)) => {
                instance.on_finalize(&call.subscription_name, &call.event, attempt).await
            }
            (Call::Synced, Some(instance)) => instance.on_synced().await,
            (Call::Timer(name), Some(instance)) => instance.on_timer(name).await,
            (Call::Configure { config_maps, .. }, Some(instance)) => instance.on_configure(config_maps).await,
            (Call::Request(pending), Some(instance)) => instance.on_request(&pending.request).await,
        };
        if matches!(result, Err(Failure::Fault(_))) {
            self.instance = None;
        }
        CallRecord { call, result, effects }
    }

    // An open folder cannot be taken from an instance. Checking before each call leaves no moment, such as a swap,
    // in which narrower settings could be missed.
    fn has_instance(&mut self) -> bool {
        if self.has_outdated_folders() {
            self.instance = None;
        }
        self.instance.is_some()
    }

    fn discard_instances(&mut self) {
        self.instance = None;
    }

    fn adopt_state(&mut self) -> bool {
        if let Some(instance) = self.instance.as_mut().filter(|_| !self.has_adopted_state) {
            let draft = instance.replace_state(self.state.clone());
            if !self.state.adopt(draft) {
                self.instance = None;
                return false;
            }
        }
        self.has_adopted_state = true;
        true
    }

    fn memory(&self) -> u64 {
        self.instance.as_ref().map_or(0, Instance::memory)
    }
}

fn failed(failure: Failure) -> CallResult {
    CallResult { result: Err(failure), effects: Effects::default() }
}
