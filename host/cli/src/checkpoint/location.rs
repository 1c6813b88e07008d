//! Finds the store of a host's checkpoint from the host's flags.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use kubehook_cluster::ObjectKey;
use kubehook_runtime::checkpoint::{CheckpointStore, FolderStore, SecretNames, SecretStore};
use sha2::{Digest, Sha256};

use super::argument::CheckpointArg;
use crate::cluster::Cluster;
use crate::host_paths::state_folder;

/// The flags that decide where a host keeps its checkpoint.
pub struct Location<'a> {
    pub checkpoint: Option<&'a CheckpointArg>,
    /// The host's Lease, without a shard's suffix.
    pub lease: Option<ObjectKey>,
    pub plugins: Option<&'a Path>,
    pub namespace: Option<&'a str>,
}

impl Location<'_> {
    /// The store, unless the host keeps no checkpoint.
    pub fn store(&self, cluster: &Cluster) -> Result<Option<Arc<dyn CheckpointStore>>> {
        let lease_namespace = self.lease.as_ref().and_then(ObjectKey::namespace);
        let default_namespace = lease_namespace.or(self.namespace).unwrap_or(&cluster.default_namespace);
        let in_folder = |path| Arc::new(FolderStore::new(path, cluster_ids(cluster)));
        let in_secrets =
            |names| SecretStore::new(Arc::clone(&cluster.source), names, cluster.authority.clone()).map(Arc::new);
        Ok(Some(match (self.checkpoint, &self.lease) {
            (Some(CheckpointArg::None), _) => return Ok(None),
            (Some(CheckpointArg::Folder(path)), _) => in_folder(path.clone()),
            (Some(CheckpointArg::Secret { namespace, name }), _) => {
                let namespace = namespace.as_deref().unwrap_or(default_namespace).to_owned();
                in_secrets(SecretNames { namespace, name: name.clone() })?
            }
            (None, Some(lease)) => in_secrets(SecretNames::beside_lease(default_namespace, lease.name()))?,
            (None, None) => in_folder(self.default_folder(cluster)?),
        }))
    }

    /// Each combination of a cluster, a plugin path and a namespace has its own folder.
    fn default_folder(&self, cluster: &Cluster) -> Result<PathBuf> {
        let plugins =
            self.plugins.context("name the host's PLUGINS, or pass its --checkpoint, --leader-elect or --lease")?;
        let plugins = normalized(&std::path::absolute(plugins)?);
        let state = state_folder();
        let state = state
            .context("this user has no home folder for the checkpoint\npass --checkpoint DIR, or --checkpoint none")?;
        let identity = [
            cluster.source.url(),
            cluster.authority.as_deref().unwrap_or_default(),
            self.namespace.unwrap_or_default(),
        ];
        let digest =
            Sha256::new_with_prefix(identity.join("\n") + "\n").chain_update(plugins.as_os_str().as_encoded_bytes());
        Ok(state.join(format!("{:.16x}", digest.finalize())))
    }
}

fn cluster_ids(cluster: &Cluster) -> Vec<String> {
    std::iter::once(cluster.source.url().to_owned()).chain(cluster.authority.clone()).collect()
}

/// Links are not resolved, since a deployment may point one at each new release in turn.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
