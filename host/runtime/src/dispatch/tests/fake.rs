//! A plugin that does what a test tells it to, and logs its calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Effects, Failure};
use kubehook_cluster::{Action, MemoryCluster, Object, ObjectKey, Source, Write, Writer};
use kubehook_informer::{Change, ChangeId, DeleteCause, Event};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::pool::{Call, CallRecord, Pool, PoolSize};

pub const REQUEUE_DELAY: Duration = Duration::from_secs(1);
pub const THROTTLE_DELAY: Duration = Duration::from_secs(20);
pub const SLOW_CALL: Duration = Duration::from_secs(5);
/// More calls than this at one instant are a retry loop with no backoff.
const MAX_CALLS_AT_ONCE: usize = 500;

/// How the plugin answers the calls for one object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Succeed,
    /// Succeeds, and after an add or an update asks for a requeue.
    Requeue,
    /// Succeeds after [`SLOW_CALL`].
    Slow,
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
        matches!(self.behaviour, Behaviour::Succeed | Behaviour::Requeue | Behaviour::Slow)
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
    /// Makes every running call count as computing.
    pub is_computing: bool,
    /// The revision and the object of each running call.
    running: BTreeSet<(ObjectKey, usize)>,
    writes: u64,
    calls_at: Option<(Instant, usize)>,
}

pub struct FakePool {
    pub script: Arc<Mutex<Script>>,
    pub cluster: MemoryCluster,
    pub revision: usize,
    pub concurrency: usize,
    pub instances: Mutex<Instances>,
}

pub struct Instances {
    idle: usize,
    busy: usize,
}

impl Instances {
    pub const ONE: Self = Self { idle: 1, busy: 0 };
}

/// Counts a call as running, until it ends or its host crashes.
struct RunningCall<'a> {
    script: &'a Mutex<Script>,
    id: (ObjectKey, usize),
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.script.lock().running.remove(&self.id);
    }
}

impl FakePool {
    fn init(&self) -> Result<(), Failure> {
        let mut script = self.script.lock();
        script.inits += 1;
        let result = script.init_results.pop_front().unwrap_or(Ok(()));
        self.instances.lock().idle += usize::from(result.is_ok());
        result
    }

    /// Checks promise 2 for a call that starts.
    fn start_running(&self, object: &Object) -> RunningCall<'_> {
        let running = &mut self.script.lock().running;
        assert!(running.iter().all(|(_, revision)| *revision == self.revision), "two versions run at once");
        let id = (object.key().clone(), self.revision);
        assert!(running.insert(id.clone()), "two calls at once for {object}");
        RunningCall { script: &self.script, id }
    }

    async fn handle(
        &self,
        event: &Event,
        is_finalize: bool,
        attempt: u32,
        effects: &mut Effects,
    ) -> Result<(), Failure> {
        let object = &event.object;
        let _running = self.start_running(object);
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
            Behaviour::Slow => tokio::time::sleep(SLOW_CALL).await,
            _ => {}
        }
        effects.own_changes.extend(effects.written.iter().map(ChangeId::of));
        if call.has_succeeded() && !object.is_partial() {
            let finding = json!({"rule": "value", "result": "fail", "message": finding_message(self.revision, object)});
            effects.findings.push(serde_json::from_value(finding).unwrap());
            effects.requeue_after = call.asks_for_requeue().then_some(REQUEUE_DELAY);
        }
        self.script.lock().calls.push(call);
        match behaviour {
            Behaviour::Succeed | Behaviour::Requeue | Behaviour::Slow => Ok(()),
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
    async fn call(&self, call: Call, attempt: u32) -> CallRecord {
        let mut effects = Effects::default();
        if matches!(call, Call::Init(_)) {
            return CallRecord { call, result: self.init(), effects };
        }
        {
            let mut instances = self.instances.lock();
            instances.idle = instances.idle.checked_sub(1).expect("a call should have an idle instance");
            instances.busy += 1;
            assert!(instances.busy <= self.concurrency, "more calls at once than the version allows");
            assert!(instances.busy == 1 || !matches!(call, Call::Synced), "on-synced runs beside another call");
        }
        let result = match &call {
            Call::Event(call) => self.handle(&call.event, false, attempt, &mut effects).await,
            Call::Finalize(call) => self.handle(&call.event, true, attempt, &mut effects).await,
            _ => Ok(()),
        };
        let mut instances = self.instances.lock();
        instances.busy -= 1;
        instances.idle += usize::from(!matches!(result, Err(Failure::Fault(_))));
        CallRecord { call, result, effects }
    }

    fn has_idle_instance(&self) -> bool {
        self.instances.lock().idle > 0
    }

    fn is_computing(&self) -> bool {
        self.script.lock().is_computing
    }

    fn discard_instances(&self, keep: usize) {
        let mut instances = self.instances.lock();
        assert_eq!(instances.busy, 0, "instances are discarded during a call");
        instances.idle = instances.idle.min(keep);
    }

    fn retire_unused(&self) {
        let mut instances = self.instances.lock();
        instances.idle = instances.idle.min(1);
    }

    fn adopt_state(&mut self) -> bool {
        let is_outdated = std::mem::take(&mut self.script.lock().is_state_outdated);
        if is_outdated {
            self.discard_instances(0);
        }
        !is_outdated
    }

    fn size(&self) -> PoolSize {
        let instances = self.instances.lock();
        PoolSize { instances: instances.idle + instances.busy, memory: 0 }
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
