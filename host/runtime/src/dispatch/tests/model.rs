//! Random histories of events, filters, finalizers, policies, reconcilers, concurrency, reloads, failovers, failures and full queues.
//!
//! This file makes the history. The [`Oracle`] checks each call, and the state at the end.

use std::time::Duration;

use kubehook_informer::EventKind;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::fake::Behaviour;
use super::fixture::{Fixture, SELECTED_LABEL, Setup, WAIVED_LABEL, advance, settle};
use super::oracle::{NAMES, Oracle};

#[derive(Clone, Debug)]
enum Step {
    /// Creates an object, or changes its value.
    Put(&'static str),
    Delete(&'static str),
    ToggleLabel(&'static str, &'static str),
    Behave(&'static str, Behaviour),
    Wait(Duration),
    Pause,
    EndOneCall,
    Resume,
    /// Loads the same settings again, as a new module does.
    Reload,
    Reconfigure(Setup),
    Failover,
}

fn setup() -> impl Strategy<Value = Setup> {
    let events = prop_oneof![Just(EventKind::ALL.to_vec()), subsequence(EventKind::ALL.to_vec(), 0..=4)];
    let flags = any::<[bool; 5]>();
    (events, flags, select(&[1, 2, 1000][..]), 1..4_usize).prop_map(|(events, flags, queue_limit, concurrency)| {
        let [only_data_changes, has_selector, has_finalizer, is_policy, reconcile] = flags;
        Setup {
            events,
            only_data_changes,
            has_selector,
            has_finalizer,
            is_policy,
            queue_limit,
            concurrency,
            reconcile,
            ..Setup::default()
        }
    })
}

fn step() -> impl Strategy<Value = Step> {
    let name = || select(&NAMES[..]);
    let behaviour = prop_oneof![
        3 => Just(Behaviour::Succeed),
        3 => Just(Behaviour::Requeue),
        4 => Just(Behaviour::Fail),
        1 => Just(Behaviour::FailPermanently),
        1 => Just(Behaviour::Trap),
        1 => Just(Behaviour::WriteAndFail),
        1 => Just(Behaviour::Throttle),
    ];
    prop_oneof![
        14 => name().prop_map(Step::Put),
        4 => name().prop_map(Step::Delete),
        3 => (name(), select(&[SELECTED_LABEL, WAIVED_LABEL][..])).prop_map(|(name, label)| Step::ToggleLabel(name, label)),
        9 => (name(), behaviour).prop_map(|(name, behaviour)| Step::Behave(name, behaviour)),
        5 => select(&[20, 1_500, 30_000][..]).prop_map(|millis| Step::Wait(Duration::from_millis(millis))),
        2 => Just(Step::Pause),
        2 => Just(Step::EndOneCall),
        2 => Just(Step::Resume),
        3 => Just(Step::Reload),
        2 => setup().prop_map(Step::Reconfigure),
        1 => Just(Step::Failover),
    ]
}

struct History {
    fixture: Fixture,
    oracle: Oracle,
    last_value: u32,
}

impl History {
    async fn take(&mut self, step: Step) {
        let Self { fixture, oracle, .. } = self;
        match step {
            Step::Put(name) => {
                self.last_value += 1;
                let before = fixture.get(name).await;
                fixture.put(name, self.last_value).await;
                oracle.after_put(fixture, before, self.last_value);
            }
            Step::Delete(name) => {
                if let Some(before) = fixture.get(name).await {
                    fixture.delete(name).await;
                    oracle.after_delete(fixture, &before);
                }
            }
            Step::ToggleLabel(name, label) => {
                if let Some(object) = fixture.get(name).await {
                    fixture.set_label(name, label, object.label(label).is_none()).await;
                }
            }
            Step::Behave(name, behaviour) => fixture.behave(name, behaviour),
            Step::Wait(duration) => tokio::time::sleep(duration).await,
            Step::Pause => fixture.pause(),
            Step::EndOneCall => fixture.end_one_call(),
            Step::Resume => fixture.resume().await,
            Step::Reload => self.load(self.fixture.setups.last().unwrap().clone()).await,
            Step::Reconfigure(setup) => self.load(setup).await,
            Step::Failover => {
                fixture.resume().await;
                fixture.stand_by().await;
                oracle.observe(fixture).await;
                oracle.after_term(fixture);
                fixture.lead().await;
            }
        }
        settle().await;
        self.oracle.observe(&self.fixture).await;
    }

    async fn load(&mut self, setup: Setup) {
        self.fixture.load(setup).await.unwrap();
        self.oracle.after_load(&self.fixture);
    }

    /// Lets the plugin succeed, and waits out the longest backoff.
    async fn end(mut self) {
        for name in NAMES {
            self.fixture.behave(name, Behaviour::Succeed);
        }
        self.fixture.resume().await;
        advance(700).await;
        self.oracle.observe(&self.fixture).await;
        self.oracle.check_end(&self.fixture).await;
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_history_delivers_what_the_plugin_wants_and_keeps_findings_and_finalizers_current(
        first in setup(),
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let fixture = Fixture::running(first).await;
            let mut history = History { oracle: Oracle::new(&fixture), fixture, last_value: 0 };
            for step in steps {
                history.take(step).await;
            }
            history.end().await;
        });
    }
}
