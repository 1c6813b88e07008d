//! Random histories of changes, faults and handler behaviour, held against promises 2, 3, 4 and 6.
//!
//! This file makes the history. The [`Witness`] of each handler checks every call.

mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kubehook_informer::cluster::{Object, ObjectKey, PageRequest, Source};
use kubehook_informer::{CallId, EventFilter, Outcome, WorkItem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::witness::Witness;
use crate::rig::{Link, Reader, Rig, config_maps, pass, settle};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
/// A value is a label too, so an update can move an object in or out of the second selector.
const SELECTORS: [&str; 2] = ["", "value notin (0)"];

#[derive(Clone, Debug)]
enum Step {
    Put(usize, u8),
    Delete(usize),
    Recreate(usize, u8),
    Link(Link),
    Compact,
    Wait(u64),
    AddHandler {
        limit: usize,
        resync: bool,
        concurrency: usize,
    },
    /// A call that is started and not finished makes a slow handler.
    Start(usize),
    /// Ends one of the handler's running calls.
    Finish {
        handler: usize,
        call: usize,
        outcome: Outcome,
    },
    Call(usize, Outcome),
    /// The same subscription under new code.
    Reload(usize),
    Resubscribe {
        handler: usize,
        selector: usize,
        hidden: Option<usize>,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let (name, handler) = (0..NAMES.len(), 0..3_usize);
    let outcome = prop_oneof![4 => Just(Outcome::Done), 3 => Just(Outcome::Retry), 1 => Just(Outcome::Permanent)];
    prop_oneof![
        12 => (name.clone(), 0..4_u8).prop_map(|(name, value)| Step::Put(name, value)),
        5 => name.clone().prop_map(Step::Delete),
        2 => (name.clone(), 0..4_u8).prop_map(|(name, value)| Step::Recreate(name, value)),
        3 => prop_oneof![4 => Just(Link::Up), 2 => Just(Link::Down), 1 => Just(Link::Silent)].prop_map(Step::Link),
        1 => Just(Step::Compact),
        5 => prop_oneof![1..30_u64, 1..2_000_u64, Just(120_000)].prop_map(Step::Wait),
        1 => (prop_oneof![1..4_usize, Just(1000)], any::<bool>(), 1..4_usize).prop_map(|(limit, resync, concurrency)| Step::AddHandler { limit, resync, concurrency }),
        4 => handler.clone().prop_map(Step::Start),
        4 => (handler.clone(), 0..3_usize, outcome.clone()).prop_map(|(handler, call, outcome)| Step::Finish { handler, call, outcome }),
        14 => (handler.clone(), outcome).prop_map(|(handler, outcome)| Step::Call(handler, outcome)),
        1 => handler.clone().prop_map(Step::Reload),
        1 => (handler, 0..SELECTORS.len(), prop::option::of(name)).prop_map(|(handler, selector, hidden)| Step::Resubscribe { handler, selector, hidden }),
    ]
}

struct Handler {
    reader: Reader,
    witness: Witness,
    concurrency: usize,
    /// The running calls and their names, oldest first.
    running: Vec<(CallId, String)>,
    selector: usize,
    hidden: Option<usize>,
    resync: Option<Duration>,
    /// How many lists its informer had made at the end of the last step.
    lists: u64,
}

impl Handler {
    fn start(&mut self) -> bool {
        if self.running.len() == self.concurrency {
            assert!(self.reader.try_next().is_none(), "too many calls at once");
            return false;
        }
        let Some(delivery) = self.reader.try_next() else {
            self.witness.nothing_is_due();
            return false;
        };
        let WorkItem::Event { event, .. } = delivery.item else { unreachable!("nothing announces synced") };
        self.running.push((delivery.call, event.object.key().name().to_owned()));
        self.witness.start(event, delivery.attempt, self.reader.queue.stats());
        true
    }

    /// Ends the running call at `index`, or the newest if there are fewer.
    fn finish(&mut self, index: usize, outcome: Outcome) {
        if let Some(last) = self.running.len().checked_sub(1) {
            let (call, name) = self.running.remove(index.min(last));
            self.witness.finish(&name, outcome, self.reader.queue.finish(call, outcome));
        }
    }

    /// What its informer holds for it.
    fn cached(&self, rig: &Rig) -> BTreeMap<String, Object> {
        self.visible(rig.informers.informer(config_maps(SELECTORS[self.selector])).list())
    }

    fn visible(&self, objects: Vec<Object>) -> BTreeMap<String, Object> {
        let named = objects.into_iter().map(|object| (object.key().name().to_owned(), object));
        named.filter(|(name, _)| self.hidden.is_none_or(|hidden| NAMES[hidden] != name)).collect()
    }
}

struct Run {
    rig: Rig,
    handlers: Vec<Handler>,
}

impl Run {
    async fn take(&mut self, step: Step) {
        let count = self.handlers.len();
        match step {
            Step::Put(name, value) => drop(self.rig.put(NAMES[name], value)),
            Step::Delete(name) => drop(self.rig.delete(NAMES[name])),
            Step::Recreate(name, value) => {
                self.rig.delete(NAMES[name]);
                self.observe().await;
                self.rig.put(NAMES[name], value);
            }
            Step::Link(link) => self.rig.link(link),
            Step::Compact => self.rig.cluster().compact(),
            Step::Wait(milliseconds) => tokio::time::sleep(Duration::from_millis(milliseconds)).await,
            Step::AddHandler { limit, resync, concurrency } => {
                let resync = resync.then_some(Duration::from_secs(1));
                let reader = self.rig.reader(limit, EventFilter { resync, ..EventFilter::default() }).await;
                reader.queue.set_concurrency(concurrency);
                let lists = self.rig.informer().stats().lists;
                let witness = Witness::new(limit);
                self.handlers.push(Handler {
                    reader,
                    witness,
                    concurrency,
                    running: Vec::new(),
                    selector: 0,
                    hidden: None,
                    resync,
                    lists,
                });
            }
            Step::Start(handler) => drop(self.handlers[handler % count].start()),
            Step::Finish { handler, call, outcome } => self.handlers[handler % count].finish(call, outcome),
            Step::Call(handler, outcome) => {
                self.handlers[handler % count].start();
                self.handlers[handler % count].finish(usize::MAX, outcome);
            }
            Step::Reload(handler) => {
                self.handlers[handler % count].reader.queue.announce_reload();
                self.handlers[handler % count].witness.reloaded();
            }
            Step::Resubscribe { handler, selector, hidden } => {
                let (handler, informer) = (
                    &mut self.handlers[handler % count],
                    self.rig.informers.informer(config_maps(SELECTORS[selector])),
                );
                settle().await;
                // The runtime swaps only to informers that have synced.
                if informer.has_synced() {
                    let keys = Arc::new(move |key: &ObjectKey| hidden.is_none_or(|hidden| NAMES[hidden] != key.name()));
                    let filter = EventFilter { resync: handler.resync, keys: Some(keys), ..EventFilter::default() };
                    handler.lists = informer.stats().lists;
                    let informers = vec![informer];
                    handler.reader.subscription.prepare_handover(&informers).await;
                    handler.reader.subscription.follow(informers, filter);
                    handler.witness.resubscribed(hidden.map(|hidden| NAMES[hidden]), selector != handler.selector);
                    (handler.selector, handler.hidden) = (selector, hidden);
                }
            }
        }
        self.observe().await;
    }

    async fn observe(&mut self) {
        settle().await;
        for handler in &mut self.handlers {
            let cached = handler.cached(&self.rig);
            let lists = self.rig.informers.informer(config_maps(SELECTORS[handler.selector])).stats().lists;
            handler.witness.observe(cached, handler.reader.queue.stats(), lists > handler.lists);
            handler.lists = lists;
        }
    }

    /// Stops all failures, except for one name that always fails.
    async fn end(mut self, poisoned: Option<&str>) {
        self.take(Step::Link(Link::Up)).await;
        for handler in &mut self.handlers {
            (0..handler.concurrency).for_each(|_| handler.finish(0, Outcome::Done));
        }
        pass(400).await;
        self.observe().await;
        for handler in &mut self.handlers {
            while handler.start() {
                handler.finish(
                    0,
                    if Some(handler.running[0].1.as_str()) == poisoned { Outcome::Retry } else { Outcome::Done },
                );
            }
            let everything = PageRequest { limit: usize::MAX, after: None };
            let truth = self.rig.cluster().list(&config_maps(SELECTORS[handler.selector]), everything).await.unwrap();
            handler.witness.ends_equal_to(&handler.visible(truth.objects), poisoned);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_history_is_well_formed_complete_and_ends_equal_to_the_cluster(
        limit in prop_oneof![1..4_usize, Just(1000)],
        concurrency in 1..4_usize,
        steps in prop::collection::vec(step(), 0..120),
        poisoned in prop::option::of(0..NAMES.len()),
    ) {
        let threads = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        threads.block_on(async {
            let mut run = Run { rig: Rig::new(), handlers: Vec::new() };
            for step in [Step::AddHandler { limit, resync: false, concurrency }].into_iter().chain(steps) {
                run.take(step).await;
            }
            run.end(poisoned.map(|name| NAMES[name])).await;
        });
    }
}
