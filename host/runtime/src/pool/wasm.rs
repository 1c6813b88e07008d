//! The pool that runs a WASM component.

use kubehook_capabilities::{
    CallResult, Effects, EventArguments, Failure, Instance, InstanceContext, KeyValueStore, LinkedComponent,
    ReviewArguments,
};
use kubehook_sandbox::Yields;
use parking_lot::Mutex;

use super::call::{Call, CallRecord, EventCall, InitArguments};
use super::interface::{Pool, PoolSize};

pub struct WasmPool {
    component: LinkedComponent,
    context: InstanceContext,
    /// The plugin's real state. New instances get a draft of it until `has_adopted_state`.
    state: KeyValueStore,
    has_adopted_state: bool,
    /// Whether the plugin runs on several instances, and so keeps nothing in one that it would miss.
    is_concurrent: bool,
    yields: Yields,
    instances: Mutex<Instances>,
}

#[derive(Default)]
struct Instances {
    /// The last was used last, and is used next. So the first ones stay unused while fewer are needed.
    #[expect(clippy::vec_box, reason = "an instance is large, and moves in and out for each call")]
    idle: Vec<Box<Member>>,
    /// How many of `idle` have had no call since the last retirement.
    unused: usize,
    size: PoolSize,
}

struct Member {
    instance: Instance,
    /// The instance's memory, as [`Instances::size`] counts it.
    memory: u64,
    /// With more memory than this, the instance is retired, so that a slow leak does not end in a trap.
    watermark: u64,
}

impl WasmPool {
    pub fn new(component: LinkedComponent, context: InstanceContext, state: KeyValueStore, concurrency: usize) -> Self {
        Self {
            component,
            context,
            state,
            has_adopted_state: false,
            is_concurrent: concurrency > 1,
            yields: Yields::default(),
            instances: Mutex::default(),
        }
    }

    /// Makes a call at admission, on a new instance if none is idle. Dropping the future drops that instance.
    pub async fn review(&self, arguments: ReviewArguments<'_>, init: &InitArguments) -> CallResult {
        let idle = self.has_idle_instance().then(|| self.instances.lock().take_idle()).flatten();
        let mut member = match idle {
            Some(member) => {
                self.instances.lock().uncount(&member);
                member
            }
            None => match Box::pin(self.start(init)).await {
                (Some(member), _) => member,
                (None, failed) => return failed,
            },
        };
        let returned = member.instance.review(arguments).await;
        self.instances.lock().put_back(member, &returned);
        returned
    }

    async fn init(&self, arguments: &InitArguments) -> CallResult {
        let (member, returned) = self.start(arguments).await;
        if let Some(member) = member {
            self.instances.lock().add(member);
        }
        returned
    }

    /// Starts an instance, which is returned if its `init` succeeds.
    async fn start(&self, arguments: &InitArguments) -> (Option<Box<Member>>, CallResult) {
        let state = if self.has_adopted_state { self.state.clone() } else { self.state.draft() };
        let context = InstanceContext { state, ..self.context.clone() };
        let mut instance = match Instance::new(&self.component, context, self.yields.clone()).await {
            Ok(instance) => instance,
            Err(failure) => return (None, failed(failure)),
        };
        let returned = instance.init(&arguments.config, arguments.config_maps.as_deref()).await;
        let memory = instance.memory();
        let limit = self.context.limits.memory;
        // An instance is retired once it has used three quarters of the memory that `init` left it.
        let watermark = if self.is_concurrent { limit - limit.saturating_sub(memory) / 4 } else { u64::MAX };
        (returned.result.is_ok().then(|| Box::new(Member { instance, memory, watermark })), returned)
    }

    async fn call_instance(&self, call: &Call, attempt: u32) -> CallResult {
        let Some(mut member) = self.instances.lock().take_idle() else {
            return failed(Failure::Retry("the plugin has no instance".to_owned()));
        };
        let instance = &mut member.instance;
        let returned = match call {
            Call::Event(call) => instance.on_event(event_arguments(call, attempt)).await,
            Call::Finalize(call) => {
                instance.on_finalize(EventArguments { dependent: None, ..event_arguments(call, attempt) }).await
            }
            Call::Synced => instance.on_synced().await,
            Call::Timer(name) => instance.on_timer(name).await,
            Call::Configure { config_maps, .. } => instance.on_configure(config_maps).await,
            Call::Request(pending) => instance.on_request(&pending.request).await,
            Call::Init(_) => failed(Failure::Retry("an instance is started only once".to_owned())),
        };
        let mut instances = self.instances.lock();
        instances.uncount(&member);
        instances.put_back(member, &returned);
        returned
    }
}

impl Pool for WasmPool {
    async fn call(&self, call: Call, attempt: u32) -> CallRecord {
        let CallResult { result, effects } = match &call {
            // Starting an instance is rare and takes a large future, which would otherwise be part of every call's.
            Call::Init(arguments) => Box::pin(self.init(arguments)).await,
            other => self.call_instance(other, attempt).await,
        };
        CallRecord { call, result, effects }
    }

    // An open folder cannot be taken from an instance. Checking before each call leaves no moment, such as a swap,
    // in which narrower settings could be missed.
    fn has_idle_instance(&self) -> bool {
        let mut instances = self.instances.lock();
        if !self.context.authorizer.own.grants.files.is_empty() {
            let folders = self.context.folders();
            while let Some(outdated) = instances.idle.pop_if(|member| member.instance.folders() != folders) {
                instances.uncount(&outdated);
            }
        }
        !instances.idle.is_empty()
    }

    fn is_computing(&self) -> bool {
        self.yields.any()
    }

    fn discard_instances(&self, keep: usize) {
        let mut instances = self.instances.lock();
        let count = instances.idle.len().saturating_sub(keep);
        instances.drop_oldest(count);
    }

    fn retire_unused(&self) {
        let mut instances = self.instances.lock();
        let count = instances.unused.min(instances.idle.len()).min(instances.size.instances.saturating_sub(1));
        instances.drop_oldest(count);
        instances.unused = instances.idle.len();
    }

    fn adopt_state(&mut self) -> bool {
        if let Some(member) = self.instances.get_mut().idle.last_mut().filter(|_| !self.has_adopted_state) {
            let draft = member.instance.replace_state(self.state.clone());
            if !self.state.adopt(draft) {
                self.discard_instances(0);
                return false;
            }
        }
        self.has_adopted_state = true;
        true
    }

    fn size(&self) -> PoolSize {
        self.instances.lock().size
    }
}

impl Instances {
    fn add(&mut self, member: Box<Member>) {
        self.size.instances += 1;
        self.size.memory += member.memory;
        self.idle.push(member);
    }

    /// Keeps an instance after a call, unless it has trapped or grown past its watermark.
    fn put_back(&mut self, mut member: Box<Member>, returned: &CallResult) {
        member.memory = member.instance.memory();
        if !matches!(returned.result, Err(Failure::Fault(_))) && member.memory <= member.watermark {
            self.add(member);
        }
    }

    fn take_idle(&mut self) -> Option<Box<Member>> {
        let member = self.idle.pop()?;
        self.unused = self.unused.min(self.idle.len());
        Some(member)
    }

    fn uncount(&mut self, member: &Member) {
        self.size.instances -= 1;
        self.size.memory -= member.memory;
    }

    fn drop_oldest(&mut self, count: usize) {
        for member in Vec::from_iter(self.idle.drain(..count)) {
            self.uncount(&member);
        }
        self.unused = self.unused.saturating_sub(count);
    }
}

fn event_arguments(call: &EventCall, attempt: u32) -> EventArguments<'_> {
    EventArguments { subscription: &call.subscription_name, event: &call.event, attempt, dependent: call.dependent() }
}

fn failed(failure: Failure) -> CallResult {
    CallResult { result: Err(failure), effects: Effects::default() }
}
