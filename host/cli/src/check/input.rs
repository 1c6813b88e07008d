//! What a check looks at: a cluster, manifests, or manifests over a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use kubehook_cluster::manifests::{Manifest, Manifests, Origin};
use kubehook_cluster::{Clock, MemoryCluster, ObjectKey, Overlay, Reason, Resource, Writer};
use serde_json::Value;
use tokio::task::block_in_place;
use tracing::warn;

use crate::cluster::ClusterArgs;

pub struct Input {
    pub cluster: Arc<dyn Writer>,
    /// The objects from manifest files. If there are any, only they are checked.
    pub manifests: Option<Origins>,
}

/// Where each object is, by its group, kind and key.
pub type Origins = BTreeMap<(String, String, ObjectKey), Origin>;

impl Input {
    pub async fn open(args: &ClusterArgs, is_over_cluster: bool, clock: &Clock) -> Result<Self> {
        if !args.has_files() {
            return Ok(Self { cluster: args.connect().await?.source, manifests: None });
        }
        let live = match is_over_cluster {
            true => Some(args.connect().await?.source),
            false => args.reject_server_flags("--over-cluster lays the manifests over that cluster").map(|()| None)?,
        };
        let Manifests { mut objects, notes, .. } = block_in_place(|| args.read_files())?;
        notes.iter().for_each(|note| warn!("{note}"));
        ensure!(!objects.is_empty(), "the input holds no Kubernetes object, so there is nothing to check");
        if let Some(namespace) = &args.namespace {
            apply_default_namespace(namespace, &mut objects)?;
        }

        let memory = MemoryCluster::new(clock.clone());
        if let Some(live) = &live {
            resolve_custom_kinds(&memory, &**live, &objects).await?;
        }
        let mut origins = Origins::new();
        for admitted in memory.admit(objects) {
            let Some(object) = admitted.object else { bail!("{}: {}", admitted.origin, admitted.problems[0].message) };
            memory.store(&object)?;
            let kind = &object.resource.kind;
            origins.insert((kind.group().to_owned(), kind.name().to_owned(), object.key), admitted.origin);
        }
        let cluster: Arc<dyn Writer> = match live {
            Some(live) => Arc::new(Overlay::new(memory.clone(), live)),
            None => Arc::new(memory.clone()),
        };
        Ok(Self { cluster, manifests: Some(origins) })
    }
}

/// Puts each object that names no namespace in `namespace`, as kubectl does. Warns about objects in other namespaces,
/// which would otherwise seem to pass.
fn apply_default_namespace(namespace: &str, objects: &mut [Manifest]) -> Result<()> {
    let mut outside = 0;
    for object in objects.iter_mut() {
        let mut body = object.body()?;
        let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { continue };
        match metadata.entry("namespace").or_insert(Value::Null) {
            own if own.is_null() || *own == "" => {
                *own = namespace.into();
                object.set_body(&body);
            }
            own => outside += usize::from(*own != namespace),
        }
    }
    ensure!(
        outside < objects.len(),
        "the input holds no object in the namespace {namespace}, so there is nothing to check"
    );
    if outside > 0 {
        warn!("{outside} of the objects are not checked, since they are outside the namespace {namespace}");
    }
    Ok(())
}

/// Only the cluster knows whether a custom kind has namespaces.
async fn resolve_custom_kinds(memory: &MemoryCluster, live: &dyn Writer, objects: &[Manifest]) -> Result<()> {
    let kinds: BTreeSet<_> = objects.iter().map(|object| &object.kind).collect();
    for kind in kinds.into_iter().filter(|kind| Resource::built_in(kind).is_none()) {
        match live.resolve(kind).await {
            Err(error) if error.reason == Reason::NotFound => {}
            resolved => memory.serve(Resource::clone(&*resolved?)),
        }
    }
    Ok(())
}
