//! A plugin that does what a test tells it to, and logs its calls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Effects, Failure};
use kubehook_cluster::{Action, MemoryCluster, Object, Source, Write, Writer};
use kubehook_informer::{Change, DeleteCause, Event};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::pool::{Call, CallRecord, Pool};

pub const REQUEUE_DELAY: Duration = Duration::from_secs(1);
pub const THROTTLE_DELAY: Duration = Duration::from_secs(20);
/// More calls than this at one instant are a retry loop with no backoff.
const MAX_CALLS_AT_ONCE: usize = 500;

/// How the plugin answers the calls for one object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Succeed,
    /// Succeeds, and after an add or an update asks for a requeue.
    Requeue,
    Fail,
    FailPermanently,
    Trap,
    /// Changes an annotation of its object, and then fails.
    WriteAndFail,
    /// Fails, and may not be retried before [`THROTTLE_DELAY`].
    Throttle,
}

/// One call for an object.
#[derive(Clone, Debug)]
pub struct LoggedCall {
    /// The revision of the version that got the call.
    pub revision: usize,
    pub is_finalize: bool,
    pub event: Event,
    pub attempt: u32,
    pub started: Instant,
    pub behaviour: Behaviour,
    /// The object as the cluster had it when the call started.
    pub live: Option<Object>,
}

impl LoggedCall {
    pub fn name(&self) -> &str {
        self.event.object.key().name()
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.behaviour, Behaviour::Succeed | Behaviour::Requeue)
    }

    /// Whether the host must not repeat the call.
    pub fn is_finished(&self) -> bool {
        self.has_succeeded() || self.behaviour == Behaviour::FailPermanently && !self.is_finalize
    }

    pub fn asks_for_requeue(&self) -> bool {
        self.behaviour == Behaviour::Requeue
            && !self.is_finalize
            && matches!(self.event.change, Change::Add { .. } | Change::Update { .. })
    }

    /// Such as `add a 1 initial`, `update a 1>2` or `delete a ?`, where `?` is the value of a partial object.
    pub fn describe_fully(&self) -> String {
        let value = |object: &Object| if object.is_partial() { "?".to_owned() } else { value_of(object).to_string() };
        let Event { change, object, delete_cause, .. } = &self.event;
        let handler = if self.is_finalize { "finalize" } else { change.kind().as_str() };
        let detail = match change {
            _ if self.is_finalize => value(object),
            Change::Update { old } => format!("{}>{}", value(old), value(object)),
            Change::Add { initial: true } => value(object) + " initial",
            _ if *delete_cause == Some(DeleteCause::Unsubscribed) => value(object) + " unsubscribed",
            _ => value(object),
        };
        format!("{handler} {} {detail}", self.name())
    }

    /// Such as `update a 2`, or `resync a 2 requeue`.
    pub fn describe(&self) -> String {
        let handler = if self.is_finalize { "finalize" } else { self.event.change.kind().as_str() };
        let description = format!("{handler} {} {}", self.name(), value_of(&self.event.object));
        match self.event.change {
            Change::Resync { cause } if !self.is_finalize => format!("{description} {}", cause.as_str()),
            _ => description,
        }
    }
}

/// What all versions of the fake plugin share with the test.
#[derive(Default)]
pub struct Script {
    pub behaviours: BTreeMap<String, Behaviour>,
    /// While this is set, each call for an object waits for one permit before it ends.
    pub gate: Option<Arc<Semaphore>>,
    /// The calls for objects that have ended, and that the test has not taken.
    pub calls: Vec<LoggedCall>,
    /// The results of the next calls of `init`. After those it succeeds.
    pub init_results: VecDeque<Result<(), Failure>>,
    pub inits: usize,
    /// Makes the next new version find that the state has changed since its `init`.
    pub is_state_outdated: bool,
    /// Makes the next call panic in the host.
    pub panics: bool,
    writes: u64,
    calls_at: Option<(Instant, usize)>,
}

pub struct FakePool {
    pub script: Arc<Mutex<Script>>,
    pub cluster: MemoryCluster,
    pub revision: usize,
    pub has_instance: bool,
}

impl FakePool {
    fn init(&mut self) -> Result<(), Failure> {
        let mut script = self.script.lock();
        script.inits += 1;
        let result = script.init_results.pop_front().unwrap_or(Ok(()));
        self.has_instance = result.is_ok();
        result
    }

    async fn handle(
        &mut self,
        event: &Event,
        is_finalize: bool,
        attempt: u32,
        effects: &mut Effects,
    ) -> Result<(), Failure> {
        let object = &event.object;
        let live = self.cluster.get(object.resource(), object.key(), &Default::default()).await.unwrap();
        let (behaviour, gate) = self.begin(object);
        let live = live.filter(|live| live.uid() == object.uid());
        let call = LoggedCall {
            revision: self.revision,
            is_finalize,
            event: event.clone(),
            attempt,
            started: Instant::now(),
            behaviour,
            live,
        };
        if let Some(gate) = gate {
            gate.acquire().await.map(|permit| permit.forget()).ok();
        }

        match behaviour {
            Behaviour::WriteAndFail => effects.written.extend(self.annotate(object).await),
            Behaviour::Throttle => effects.retry_after = THROTTLE_DELAY,
            Behaviour::Trap => self.has_instance = false,
            _ => {}
        }
        if call.has_succeeded() && !object.is_partial() {
            let finding = json!({"rule": "value", "result": "fail", "message": finding_message(self.revision, object)});
            effects.findings.push(serde_json::from_value(finding).unwrap());
            effects.requeue_after = call.asks_for_requeue().then_some(REQUEUE_DELAY);
        }
        self.script.lock().calls.push(call);
        match behaviour {
            Behaviour::Succeed | Behaviour::Requeue => Ok(()),
            Behaviour::Fail | Behaviour::WriteAndFail | Behaviour::Throttle => {
                Err(Failure::Retry("not yet".to_owned()))
            }
            Behaviour::FailPermanently => Err(Failure::Permanent("never".to_owned())),
            Behaviour::Trap => Err(Failure::Fault("it aborted".to_owned())),
        }
    }

    fn begin(&self, object: &Object) -> (Behaviour, Option<Arc<Semaphore>>) {
        let mut script = self.script.lock();
        assert!(!script.panics, "the test asked for a panic");
        let now = Instant::now();
        let count = script.calls_at.filter(|(time, _)| *time == now).map_or(0, |(_, count)| count) + 1;
        assert!(count < MAX_CALLS_AT_ONCE, "{object} is retried with no backoff");
        script.calls_at = Some((now, count));
        (script.behaviours.get(object.key().name()).copied().unwrap_or_default(), script.gate.clone())
    }

    async fn annotate(&self, object: &Object) -> Option<Object> {
        let count = {
            let mut script = self.script.lock();
            script.writes += 1;
            script.writes
        };
        let patch = Action::Merge(json!({"metadata": {"annotations": {"writes": count.to_string()}}}));
        let mut write = Write::new(Arc::clone(object.resource()), object.key().clone(), patch, "fake");
        write.uid = Some(object.uid().to_owned());
        self.cluster.write(&write).await.ok().flatten()
    }
}

impl Pool for FakePool {
    async fn call(&mut self, call: Call, attempt: u32) -> CallRecord {
        let mut effects = Effects::default();
        assert!(self.has_instance || matches!(call, Call::Init(_)), "a call with no instance");
        let result = match &call {
            Call::Init(_) => self.init(),
            Call::Event(call) => self.handle(&call.event, false, attempt, &mut effects).await,
            Call::Finalize(call) => self.handle(&call.event, true, attempt, &mut effects).await,
            _ => Ok(()),
        };
        CallRecord { call, result, effects }
    }

    fn has_instance(&mut self) -> bool {
        self.has_instance
    }

    fn discard_instances(&mut self) {
        self.has_instance = false;
    }

    fn adopt_state(&mut self) -> bool {
        let is_outdated = std::mem::take(&mut self.script.lock().is_state_outdated);
        self.has_instance &= !is_outdated;
        !is_outdated
    }

    fn memory(&self) -> u64 {
        0
    }
}

/// The one value in a test's ConfigMap.
pub fn value_of(object: &Object) -> u32 {
    object.parse::<Value>().unwrap()["data"]["value"].as_str().unwrap().parse().unwrap()
}

/// The message of the finding that a version reports on an object.
pub fn finding_message(revision: usize, object: &Object) -> String {
    format!("revision {revision} saw {}", value_of(object))
}
