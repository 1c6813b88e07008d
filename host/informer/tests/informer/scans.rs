//! Long reads of a cache, while changes keep arriving.
//!
//! Each test stops a scan inside the caller's code until a change has reached the cache. That can only happen if
//! the scan does not hold the cache's lock.

use std::sync::mpsc;
use std::time::Duration;

use kubehook_informer::cluster::{Object, ObjectKey};
use kubehook_informer::{CacheRange, ChangeListener, Informer};
use parking_lot::Mutex;
use serde_json::json;

use crate::rig::Rig;

/// Enough objects for several chunks.
const OBJECTS: usize = 1000;
/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

/// A synced cache of red objects named `0000` to `0999`.
struct FullCache {
    rig: Rig,
    informer: Informer,
    changes: Mutex<mpsc::Receiver<()>>,
    _listener: ChangeListener,
}

impl FullCache {
    async fn new() -> Self {
        let rig = Rig::new();
        let informer = rig.informer();
        informer.wait_for_sync().await;
        let (sender, changes) = mpsc::channel();
        let listener = informer.on_change(move |_| sender.send(()).unwrap());
        let cache = Self { rig, informer, changes: Mutex::new(changes), _listener: listener };
        for name in all_names() {
            cache.put(&name, "red");
        }
        cache
    }

    /// Blocks until the cache has the new version.
    fn put(&self, name: &str, value: &str) {
        self.rig.put(name, value);
        self.wait_for_change();
    }

    /// Blocks until the object has left the cache.
    fn delete(&self, name: &str) {
        assert!(self.rig.delete(name));
        self.wait_for_change();
    }

    fn wait_for_change(&self) {
        self.changes.lock().recv_timeout(DEADLINE).expect("the change should reach the cache");
    }
}

fn all_names() -> Vec<String> {
    (0..OBJECTS).map(|number| format!("{number:04}")).collect()
}

fn names(objects: &[Object]) -> Vec<&str> {
    objects.iter().map(|object| object.key().name()).collect()
}

fn by_value(object: &Object) -> Vec<String> {
    vec![object.label("value").unwrap().into_owned()]
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn changes_reach_the_cache_during_a_scan_which_misses_and_repeats_nothing() {
    for index in [None, Some(("value", "red"))] {
        let cache = FullCache::new().await;
        cache.informer.add_index("value", by_value).unwrap();
        let keep = |object: &&Object| {
            // Removing each object that has been read also removes the key at which the next chunk starts.
            cache.delete(object.key().name());
            if object.key().name() == "0100" {
                cache.put("0000", "red");
                cache.put("0500", "red-for-a-moment");
                cache.put("0500", "red");
                cache.delete("0999");
                cache.put("1000", "red");
            }
            true
        };
        let found = cache.informer.page(CacheRange { index, ..CacheRange::default() }, usize::MAX, keep).unwrap();
        let mut expected = all_names();
        expected[999] = "1000".to_owned();
        assert_eq!(names(&found), expected);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn pages_keep_to_their_limit_start_and_namespace_across_chunks() {
    let cache = FullCache::new().await;
    assert_eq!(names(&cache.informer.list()), all_names());
    for namespace in ["before", "later"] {
        let metadata = json!({"namespace": namespace, "name": "0990", "labels": {"value": "red"}});
        cache.rig.cluster().apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).unwrap();
        cache.wait_for_change();
    }
    cache.informer.add_index("value", by_value).unwrap();
    let after = ObjectKey::new(Some("default"), "0090");
    let is_rare = |object: &&Object| object.key().name().ends_with("90");
    for index in [None, Some(("value", "red"))] {
        let part = CacheRange { index, namespace: Some("default"), after: Some(&after) };
        assert!(cache.informer.page(part, 0, is_rare).unwrap().is_empty());
        assert_eq!(names(&cache.informer.page(part, 4, is_rare).unwrap()), ["0190", "0290", "0390", "0490"]);
        assert_eq!(cache.informer.page(part, 100, is_rare).unwrap().len(), 9);
        assert_eq!(
            cache.informer.page(CacheRange { after: None, ..part }, usize::MAX, |_| true).unwrap().len(),
            OBJECTS
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_index_follows_the_changes_that_arrive_while_it_is_built_and_is_never_read_half_built() {
    let cache = FullCache::new().await;
    let (paused, has_paused) = mpsc::channel();
    let (resume, resumed) = mpsc::channel();
    let resumed = Mutex::new(resumed);
    let pause_halfway = move |object: &Object| {
        if object.key().name() == "0500" {
            paused.send(()).unwrap();
            resumed.lock().recv_timeout(DEADLINE).unwrap();
        }
        by_value(object)
    };
    let informer = &cache.informer;
    let red = std::thread::scope(|scope| {
        scope.spawn(|| informer.add_index("value", pause_halfway).unwrap());
        has_paused.recv_timeout(DEADLINE).unwrap();
        let reader = scope.spawn(|| informer.by_index("value", "red").unwrap());
        // These are in a chunk that is done, in the chunk that is being indexed, and in a later one.
        for (changed, deleted) in [("0001", "0002"), ("0498", "0499"), ("0900", "0901")] {
            cache.put(changed, "blue");
            cache.delete(deleted);
        }
        resume.send(()).unwrap();
        reader.join().unwrap()
    });
    assert_eq!(red.len(), OBJECTS - 6);
    assert_eq!(informer.index_size("value", "red"), OBJECTS - 6);
    assert_eq!(names(&informer.by_index("value", "blue").unwrap()), ["0001", "0498", "0900"]);
}
