//! Fixtures for this crate's unit tests.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubehook_cluster::{Clock, Kind, MemoryCluster, Object, ObjectKey, Query};
use kubehook_informer::{Informers, Options};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::caches::{CacheView, CacheViews};
use crate::grants::{Authorizer, Permissions};
use crate::subscription::SubscriptionEntry;

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the fixture should be valid")
}

/// Parses `namespace/name`, or the `name` of a cluster-scoped object.
pub fn key(text: &str) -> ObjectKey {
    match text.split_once('/') {
        Some((namespace, name)) => ObjectKey::new(Some(namespace), name),
        None => ObjectKey::new(None, text),
    }
}

pub fn kind(api_version: &str, name: &str) -> Kind {
    Kind::new(api_version, name).expect("the kind should be valid")
}

/// Returns the authorizer of a plugin whose own and newest settings both have this `allow` block.
pub fn authorizer(allow: Value) -> Authorizer {
    let own = Arc::new(Permissions { grants: parse(allow), dry_run: false, is_paused: false });
    let (_, newest) = watch::channel(Arc::clone(&own));
    Authorizer {
        own,
        newest,
        namespace: None,
        shard: None,
        settings_path: "plugins/mirror.yaml".into(),
        host_secrets: None,
        delivered: None,
    }
}

/// Makes `view` a plugin's only subscription, named `configmaps`.
pub fn publish(views: &CacheViews, view: &Arc<CacheView>) {
    views.publish([("configmaps".into(), Arc::clone(view))].into(), BTreeSet::new());
}

/// An in-memory cluster of ConfigMaps, with informers on it.
pub struct TestCluster {
    pub cluster: MemoryCluster,
    pub informers: Informers,
}

impl TestCluster {
    pub fn new() -> Self {
        let cluster = MemoryCluster::new(Clock::system());
        let informers = Informers::new(Arc::new(cluster.clone()), Options::default());
        Self { cluster, informers }
    }

    /// Stores a ConfigMap. On a single-threaded runtime, caches get it only when the test awaits.
    pub fn put(&self, key_text: &str, labels: Value, data: Value) -> Object {
        let key = key(key_text);
        let metadata = json!({"namespace": key.namespace(), "name": key.name(), "labels": labels});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        self.cluster.apply(object).expect("the ConfigMap should be valid")
    }

    /// Returns a synced view of all ConfigMaps, with a subscription's `indexes`.
    pub async fn view(&self, indexes: Value) -> Arc<CacheView> {
        let entry: SubscriptionEntry = parse(json!({"apiVersion": "v1", "kind": "ConfigMap", "indexes": indexes}));
        let spec = entry.into_spec().expect("the subscription should be valid");
        let resource = self.informers.resolve(&spec.kind).await.expect("ConfigMaps should be served");
        let informer = self.informers.informer(Query::all(Arc::clone(&resource)));
        informer.wait_for_sync().await;
        Arc::new(CacheView::new(spec, resource, vec![informer], Arc::new(|_| true), false, None))
    }
}
