use std::sync::Arc;
use std::time::SystemTime;

use kubehook_cluster::{Clock, MemoryCluster, Query};
use kubehook_informer::{Informer, Informers, Options};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{IfUnknown, KEEP_DELETED, NamespaceSelection, namespace_informer};
use crate::testing::{key, kind};

struct Rig {
    cluster: MemoryCluster,
    informers: Informers,
}

impl Rig {
    fn manifests() -> Self {
        let mut options = Options::default();
        options.clock = Clock::simulated(SystemTime::UNIX_EPOCH, 1);
        let cluster = MemoryCluster::new(options.clock.clone());
        Self { informers: Informers::new(Arc::new(cluster.clone()), options), cluster }
    }

    fn server() -> Self {
        let rig = Self::manifests();
        rig.cluster.require_namespaces();
        rig
    }

    async fn label(&self, name: &str, labels: Value) {
        let metadata = json!({"name": name, "labels": labels});
        self.cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).unwrap();
        self.informers.caught_up().await;
    }

    async fn delete(&self, name: &str) {
        assert!(self.cluster.delete(&kind("v1", "Namespace"), &key(name)));
        self.informers.caught_up().await;
    }

    async fn select(&self, selector: &str, if_unknown: IfUnknown, contents: Vec<Informer>) -> NamespaceSelection {
        let informer = namespace_informer(&self.informers, None).unwrap();
        informer.wait_for_sync().await;
        NamespaceSelection::new(selector.parse().unwrap(), if_unknown, informer, contents, &self.informers)
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_change_of_the_verdict_is_reported() {
    let rig = Rig::server();
    rig.label("early", json!({})).await;
    let selection = rig.select("!exempt", IfUnknown::Select, Vec::new()).await;
    let changed = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&changed);
    selection.on_change(move |name| noted.lock().push(name.to_owned()));
    assert!(selection.covers(&key("early/a")));
    assert!(!selection.covers(&key("late/a")));
    assert!(!selection.covers(&key("in-no-namespace")));

    rig.label("late", json!({})).await;
    rig.label("late", json!({"team": "a"})).await;
    rig.label("early", json!({"exempt": ""})).await;
    assert_eq!(*changed.lock(), ["late", "early"]);
    assert!(selection.covers(&key("late/a")));
    assert!(!selection.covers(&key("early/a")));
}

#[tokio::test(start_paused = true)]
async fn among_manifests_a_missing_namespace_is_known_only_by_its_name() {
    let rig = Rig::manifests();
    rig.label("known", json!({"env": "test"})).await;
    for (selector, namespace, by_subscription, by_waiver) in [
        ("env=prod", "known", false, false),
        ("env=test", "known", true, true),
        ("env=prod", "missing", true, false),
        ("env!=prod", "missing", true, false),
        ("kubernetes.io/metadata.name=missing", "missing", true, true),
        ("kubernetes.io/metadata.name=missing, env=prod", "missing", true, false),
        ("kubernetes.io/metadata.name!=missing, env=prod", "missing", false, false),
    ] {
        for (if_unknown, expected) in [(IfUnknown::Select, by_subscription), (IfUnknown::Reject, by_waiver)] {
            let selection = rig.select(selector, if_unknown, Vec::new()).await;
            assert_eq!(selection.covers(&key(&format!("{namespace}/a"))), expected, "{selector} on {namespace}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_namespace_stays_selected_until_no_cache_has_had_its_objects_for_a_while() {
    let rig = Rig::server();
    // The cache of another cluster stands for a watch that is behind.
    let behind = Rig::manifests();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "lagging", "name": "a"}});
    let maps = behind.informers.informer(Query::all(Arc::clone(behind.cluster.apply(map).unwrap().resource())));
    maps.wait_for_sync().await;
    let selection = rig.select("watched", IfUnknown::Select, vec![maps]).await;
    let successor_of = async |replaced| {
        let successor = rig.select("watched", IfUnknown::Select, Vec::new()).await;
        successor.inherit(replaced);
        successor
    };
    let covered = |selection: &NamespaceSelection| {
        ["lagging/a", "empty/a", "recreated/a"].map(|name| selection.covers(&key(name)))
    };
    for name in ["lagging", "empty", "recreated"] {
        rig.label(name, json!({"watched": ""})).await;
        rig.delete(name).await;
    }
    assert_eq!(covered(&selection), [true, true, true]);
    rig.label("recreated", json!({})).await;
    assert_eq!(covered(&selection), [true, true, false]);
    assert_eq!(covered(&successor_of(&selection).await), [true, true, false]);

    tokio::time::sleep(KEEP_DELETED).await;
    rig.label("other", json!({})).await;
    assert_eq!(covered(&selection), [true, false, false]);
}
