//! Random histories of changes, shutdowns, crashes, lost Leases, compactions and store failures, held against promise 9.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_informer::Change;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::time::{Instant, sleep};

use super::fake::{Behaviour, LoggedCall};
use super::fixture::{Fixture, Setup, World, advance};
use crate::checkpoint::{Fault, FaultyStore};

const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
enum Step {
    Put(usize),
    Delete(usize),
    Behave(usize, Behaviour),
    Wait(u64),
    Pause,
    EndOneCall,
    Resume,
    ShutDown,
    Crash,
    Start,
    StandBy,
    Lead,
    Compact,
    Store(Fault),
}

fn step() -> impl Strategy<Value = Step> {
    let name = 0..NAMES.len();
    let behaviour = prop_oneof![2 => Just(Behaviour::Succeed), 1 => Just(Behaviour::Fail)];
    let fault = prop_oneof![
        4 => Just(Fault::None),
        1 => (0..3_u32).prop_map(Fault::FullAfter),
        1 => (0..3_u32).prop_map(Fault::RepliesLostAfter),
        1 => Just(Fault::Slow),
    ];
    prop_oneof![
        12 => name.clone().prop_map(Step::Put),
        6 => name.clone().prop_map(Step::Delete),
        2 => (name, behaviour).prop_map(|(name, behaviour)| Step::Behave(name, behaviour)),
        8 => prop_oneof![1..50_u64, 500..3_000_u64, Just(40_000)].prop_map(Step::Wait),
        1 => Just(Step::Pause),
        2 => Just(Step::EndOneCall),
        2 => Just(Step::Resume),
        2 => Just(Step::ShutDown),
        2 => Just(Step::Crash),
        6 => Just(Step::Start),
        1 => Just(Step::StandBy),
        3 => Just(Step::Lead),
        1 => Just(Step::Compact),
        1 => fault.prop_map(Step::Store),
    ]
}

struct Run {
    setup: Setup,
    store: FaultyStore,
    host: Fixture,
    is_up: bool,
    value: u32,
    /// The UID of every object that has existed.
    uids: BTreeSet<String>,
    /// The UIDs for which a call was saved before its host ended.
    saved_uids: BTreeSet<String>,
    has_compacted: bool,
    /// The finished calls of each host, in order.
    calls: Vec<Vec<LoggedCall>>,
    /// Whether any host ended with unsaved progress, or lost its Lease during a call.
    may_repeat: bool,
}

impl Run {
    async fn start(setup: Setup) -> Self {
        let store = FaultyStore::default();
        Self {
            host: World::new(Some(Arc::new(store.clone()))).run(&setup, None).await,
            setup,
            store,
            is_up: true,
            value: 0,
            uids: BTreeSet::new(),
            saved_uids: BTreeSet::new(),
            has_compacted: false,
            calls: Vec::new(),
            may_repeat: false,
        }
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::Put(name) => self.put(NAMES[name]).await,
            Step::Delete(name) if self.host.get(NAMES[name]).await.is_some() => self.host.delete(NAMES[name]).await,
            Step::Behave(name, behaviour) => self.host.behave(NAMES[name], behaviour),
            Step::Wait(milliseconds) => sleep(Duration::from_millis(milliseconds)).await,
            Step::Pause => self.host.pause(),
            Step::EndOneCall => self.host.end_one_call(),
            Step::Resume => self.host.resume().await,
            Step::ShutDown if self.is_up => {
                self.host.shut_down().await;
                self.note_end(self.unsaved_since());
            }
            Step::Crash if self.is_up => {
                let unsaved_since = self.unsaved_since();
                self.host.crash().await;
                self.note_end(unsaved_since);
            }
            Step::Start if !self.is_up => {
                self.host = self.host.world.host(None);
                self.host.load(self.setup.clone()).await.unwrap();
                self.is_up = true;
            }
            Step::StandBy => {
                // A call that outlasts its term is made again.
                self.may_repeat |= self.host.is_paused();
                self.host.stand_by().await;
            }
            Step::Lead => self.host.lead().await,
            Step::Compact => {
                self.host.cluster.compact();
                self.has_compacted = true;
            }
            Step::Store(fault) => self.store.set_fault(fault),
            _ => {}
        }
    }

    async fn put(&mut self, name: &str) {
        self.value += 1;
        self.host.put(name, self.value).await;
        if let Some(object) = self.host.get(name).await {
            self.uids.insert(object.uid().to_owned());
        }
    }

    fn unsaved_since(&self) -> Option<Instant> {
        let age = self.host.checkpoints.as_ref().unwrap().status().age;
        (!age.is_zero()).then(|| Instant::now() - age)
    }

    fn note_end(&mut self, unsaved_since: Option<Instant>) {
        self.is_up = false;
        self.may_repeat |= unsaved_since.is_some();
        let calls = Vec::from_iter(self.host.take_calls().into_iter().filter(LoggedCall::is_finished));
        let saved = calls.iter().filter(|call| unsaved_since.is_none_or(|since| call.started < since));
        self.saved_uids.extend(saved.map(|call| call.event.object.uid().to_owned()));
        self.calls.push(calls);
    }

    /// Stops all failures, and checks what the plugin has been told.
    async fn end(mut self) {
        for step in [Step::Store(Fault::None), Step::Resume, Step::Start, Step::Lead] {
            self.take(step).await;
        }
        self.host.script.lock().behaviours.clear();
        advance(1000).await;
        self.note_end(None);
        self.calls.iter().for_each(|calls| check_order(calls));

        let calls = Vec::from_iter(self.calls.iter().flatten());
        let mut alive = BTreeSet::new();
        for name in NAMES {
            let Some(object) = self.host.get(name).await else { continue };
            let last = calls.iter().rfind(|call| call.name() == name).expect("an object was never delivered");
            assert!(last.event.object.is_same_version(&object), "the last state of {name} is lost");
            alive.insert(object.uid().to_owned());
        }
        for uid in self.uids.difference(&alive) {
            let last = calls.iter().rfind(|call| call.event.object.uid() == uid && !call.is_finalize);
            let is_deleted = last.is_some_and(|call| matches!(call.event.change, Change::Delete { .. }));
            let is_in_window = self.has_compacted && !self.saved_uids.contains(uid);
            assert!(is_deleted || is_in_window, "the delete of {uid} is lost");
        }
        if !self.may_repeat {
            check_no_repeats(&calls);
        }
    }
}

/// Within one host, no object goes back to an earlier version, and none that exists is deleted or finalized.
fn check_order(calls: &[LoggedCall]) {
    let mut versions = BTreeMap::new();
    for call in calls {
        let version: u64 = call.event.object.version().parse().unwrap();
        let earlier = versions.insert(call.name(), version);
        assert!(earlier.is_none_or(|earlier| earlier <= version), "{} is out of order", call.describe_fully());
        let is_destructive = call.is_finalize || matches!(call.event.change, Change::Delete { .. });
        assert!(!is_destructive || call.live.as_ref().is_none_or(|live| live.is_terminating()));
    }
}

fn check_no_repeats(calls: &[&LoggedCall]) {
    let is_news =
        |call: &&&LoggedCall| !call.is_finalize && !matches!(call.event.change, Change::Add { initial: true });
    let mut seen = BTreeSet::new();
    for call in calls.iter().filter(is_news) {
        let event = (call.event.change.kind(), call.event.object.version());
        assert!(seen.insert(event), "{} was repeated", call.describe_fully());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_history_of_restarts_loses_a_final_state_or_a_delete(
        has_finalizer in prop::bool::weighted(0.2),
        has_selector in prop::bool::weighted(0.3),
        concurrency in 1..4_usize,
        steps in prop::collection::vec(step(), 0..80),
    ) {
        let threads = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        threads.block_on(async {
            let mut run = Run::start(Setup { has_finalizer, has_selector, concurrency, ..Setup::default() }).await;
            for step in steps {
                run.take(step).await;
            }
            run.end().await;
        });
    }
}
