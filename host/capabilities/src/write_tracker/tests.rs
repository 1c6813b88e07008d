use std::sync::Arc;

use kubehook_cluster::{Action, Decoder, Projection};
use serde_json::json;

use kubehook_informer::{Cause, Change};

use super::expected::MAX_EXPECTED_EVENTS;
use super::*;
use crate::testing::{TestCluster, publish};

const MILLISECOND: Duration = Duration::from_millis(1);

/// One plugin's tracker and cache, on a cluster of ConfigMaps.
struct Plugin {
    cluster: TestCluster,
    caches: CacheViews,
    informer: Informer,
    tracker: WriteTracker,
}

impl Plugin {
    async fn new() -> Self {
        let cluster = TestCluster::new();
        let caches = CacheViews::default();
        let view = cluster.view(json!({})).await;
        publish(&caches, &view);
        Self { cluster, caches, informer: view.informers[0].clone(), tracker: WriteTracker::default() }
    }

    /// Changes an object as someone else would.
    fn put(&self, name: &str, value: u32) -> Object {
        self.cluster.put(&format!("shop/{name}"), json!({}), json!({"value": value.to_string()}))
    }

    /// Tracks a write to `target` that returned `written`. Returns whether the write changed anything.
    fn track(&mut self, target: &Object, written: Option<&Object>, depth: u32) -> bool {
        let write = write_to(target);
        let cache_versions = Vec::from_iter(self.informer.version());
        self.tracker.before_write(&write, Instant::now(), &self.caches);
        self.tracker.after_write(&write, written, &cache_versions, depth, Instant::now())
    }

    /// Changes an object as the plugin, in a call that `depth` of its own writes led to.
    fn write(&mut self, name: &str, value: u32, depth: u32) -> Object {
        let written = self.put(name, value);
        self.track(&written, Some(&written), depth);
        written
    }

    fn cache_is_stale(&self, object: &Object) -> bool {
        self.tracker.is_ahead_of(&self.informer, object.key())
    }

    fn depth(&self, change: Change, object: &Object) -> Option<u32> {
        self.tracker.own_write_behind(&Event::new(change, object.clone())).map(|own| own.depth)
    }
}

fn write_to(object: &Object) -> Write {
    Write::new(Arc::clone(object.resource()), object.key().clone(), Action::Merge(json!({})), "test")
}

const ADD: Change = Change::Add { initial: false };
const DELETE: Change = Change::Delete { final_state_unknown: false };

#[tokio::test(start_paused = true)]
async fn the_cache_is_stale_for_a_written_object_until_it_reaches_that_version() {
    let mut plugin = Plugin::new().await;
    let other = plugin.put("other", 1);
    let written = plugin.write("a", 1, 0);
    assert!(plugin.cache_is_stale(&written));
    assert!(!plugin.cache_is_stale(&other));
    plugin.cluster.informers.caught_up().await;
    assert!(!plugin.cache_is_stale(&written));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_leaves_no_version_is_stale_until_the_watch_is_heard_from_a_minute_later() {
    let mut plugin = Plugin::new().await;
    let [deleted, unanswered, released] = ["deleted", "unanswered", "released"].map(|name| plugin.put(name, 1));
    plugin.cluster.informers.caught_up().await;
    plugin.track(&deleted, None, 0);
    plugin.tracker.before_write(&write_to(&unanswered), Instant::now(), &plugin.caches);
    let mut terminating: serde_json::Value = released.parse().unwrap();
    terminating["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
    let mut decoder = Decoder::new(Arc::clone(released.resource()), Projection::default());
    plugin.track(&released, Some(&decoder.decode(&terminating.to_string()).unwrap()), 0);

    for (seconds, is_stale) in [(59, true), (2, false)] {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        plugin.put("other", seconds as u32);
        plugin.cluster.informers.caught_up().await;
        assert_eq!([&deleted, &unanswered, &released].map(|object| plugin.cache_is_stale(object)), [is_stale; 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn writes_are_forgotten_once_the_cache_has_them_and_not_before() {
    let mut plugin = Plugin::new().await;
    let unseen: Vec<_> = (0..300).map(|number| plugin.write(&format!("unseen-{number}"), 1, 0)).collect();
    assert!(unseen.iter().all(|object| plugin.cache_is_stale(object)));
    for number in 0..600 {
        plugin.write(&format!("seen-{number}"), 1, 0);
        plugin.cluster.informers.caught_up().await;
    }
    assert!(plugin.tracker.last_writes.len() < 110, "{}", plugin.tracker.last_writes.len());
}

#[tokio::test(start_paused = true)]
async fn only_the_event_of_the_written_version_is_attributed_to_the_plugin() {
    let mut plugin = Plugin::new().await;
    let own = plugin.write("a", 1, 4);
    let foreign = plugin.put("a", 2);
    assert_eq!(plugin.depth(ADD, &own), Some(5));
    assert_eq!(plugin.depth(Change::Update { old: own.clone() }, &foreign), None);
    assert_eq!(plugin.depth(Change::Resync { cause: Cause::Reload }, &own), None);
    assert_eq!(plugin.depth(DELETE, &own), None);
    plugin.track(&foreign, None, 0);
    assert_eq!(plugin.depth(DELETE, &foreign), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_changes_nothing_does_not_lengthen_the_chain() {
    let mut plugin = Plugin::new().await;
    let cached = plugin.put("cached", 1);
    plugin.cluster.informers.caught_up().await;
    assert!(!plugin.track(&cached, Some(&cached), 7));
    assert_eq!(plugin.depth(ADD, &cached), None);

    let uncached = plugin.put("uncached", 1);
    assert!(plugin.track(&uncached, Some(&uncached), 0));
    assert!(!plugin.track(&uncached, Some(&uncached), 7));
    assert_eq!(plugin.depth(ADD, &uncached), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_requested_resync_continues_the_chain_of_the_call_that_last_asked_for_it() {
    let mut plugin = Plugin::new().await;
    let owner = plugin.put("owner", 1);
    let requested = Change::Resync { cause: Cause::Requested };
    plugin.tracker.record_resync_request(
        owner.kind(),
        owner.key(),
        Some(OwnWrite { depth: 3, written_at: Instant::now() }),
    );
    assert_eq!(plugin.depth(requested.clone(), &owner), Some(3));
    plugin.tracker.record_resync_request(owner.kind(), owner.key(), None);
    assert_eq!(plugin.depth(requested, &owner), None);
}

#[tokio::test(start_paused = true)]
async fn writes_to_the_object_of_the_call_count_in_a_row() {
    let mut plugin = Plugin::new().await;
    let event = Event::new(ADD, plugin.write("a", 1, 0));
    let trigger = plugin.tracker.own_write_behind(&event).unwrap();
    let same = plugin.write("a", 2, 8);
    let other = plugin.write("b", 1, 8);
    assert_eq!(plugin.tracker.depth_of(&write_to(&same), &event, trigger), 9);
    assert_eq!(plugin.tracker.depth_of(&write_to(&other), &event, trigger), 1);
}

#[tokio::test(start_paused = true)]
async fn the_oldest_of_too_many_expected_events_is_forgotten() {
    let mut plugin = Plugin::new().await;
    let oldest = plugin.write("oldest", 1, 0);
    let next = plugin.write("next", 1, 0);
    let trigger = Some(OwnWrite { depth: 1, written_at: Instant::now() });
    for number in 1..MAX_EXPECTED_EVENTS {
        plugin.tracker.record_resync_request(next.kind(), &ObjectKey::new(None, &number.to_string()), trigger);
    }
    assert_eq!([&oldest, &next].map(|object| plugin.depth(ADD, object)), [None, Some(1)]);
}

#[test]
fn a_loop_waits_100_milliseconds_after_20_writes_and_doubles_that_up_to_30_seconds() {
    let written_at = Instant::now();
    let delay = |depth, elapsed| OwnWrite { depth, written_at }.loop_delay(written_at + elapsed * MILLISECOND);
    let delays = [19, 20, 21, 28, 29, u32::MAX].map(|depth| delay(depth, 0).map(|delay| delay.as_millis()));
    assert_eq!(delays, [None, Some(100), Some(200), Some(25_600), Some(30_000), Some(30_000)]);
    assert_eq!([delay(20, 40), delay(20, 100)], [Some(60 * MILLISECOND), None]);
}

#[test]
fn five_seconds_of_writes_go_at_once_and_the_rest_at_the_rate_however_long_the_rest_before() {
    let mut tracker = WriteTracker::default();
    let start = Instant::now();
    for now in [start, start + Duration::from_secs(3600)] {
        let waits: Vec<_> = (0..52).map(|_| tracker.reserve_write(now, 10).as_millis()).collect();
        assert_eq!(waits[..50], [0; 50]);
        assert_eq!(waits[50..], [100, 200]);
    }
}
