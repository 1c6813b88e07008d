//! Turns a saved subscription into what its queue needs to go on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::NamespaceSelection;
use kubehook_cluster::{Decoder, ObjectKey};
use kubehook_informer::{Informer, Informers, Mode, Recovery, SavedProgress, Selectors};
use tracing::{error, warn};

use super::blocking::blocking;
use super::error::Malformed;
use super::format::{RecordReader, SavedSubscription, Scope};
use super::monitor::PluginMonitor;
use super::subscription::BodyLengths;

/// Saved records, with the changes that were made since.
pub struct Recovered {
    pub(super) recovery: Recovery,
    pub(super) bodies: BodyLengths,
}

pub struct Recover {
    pub plugin: String,
    pub monitor: Arc<PluginMonitor>,
    pub saved: SavedSubscription,
    /// The scope that the subscription has now.
    pub scope: Scope,
    /// The subscription's informers, sorted by namespace.
    pub followed: Vec<Informer>,
    /// The namespaces that the subscription's `namespaceSelector` selects.
    pub namespaces: Option<Arc<NamespaceSelection>>,
}

impl Recover {
    pub async fn run(self, informers: Informers, mode: Mode, queue_limit: usize) -> Recovered {
        let plugin = &self.plugin;
        let name = &self.saved.header.key;
        Recovery::wait_for_caches(&self.followed, mode).await;
        let (mut progress, bodies) = blocking(|| self.decode()).unwrap_or_else(|problem| {
            error!("plugin `{plugin}` goes on without the saved progress of `{name}`, which is damaged: {problem}");
            self.monitor.count(|counts| counts.history_gaps += 1);
            (no_progress(), BodyLengths::new())
        });
        if let Some(namespaces) = &self.namespaces {
            keep_deleted_namespaces(namespaces, &progress, &informers).await;
        }
        self.narrow_to_selected_namespaces(&mut progress);
        let recovery = Recovery::catch_up(progress, &informers, &self.followed, mode, queue_limit).await;
        if let Some(gap) = recovery.gap() {
            warn!(
                "plugin `{plugin}` will not hear of `{name}` that both came and went while it was stopped, \
                 since those changes can no longer be read: {gap}"
            );
            self.monitor.count(|counts| counts.history_gaps += 1);
        }
        Recovered { recovery, bodies }
    }

    fn decode(&self) -> Result<(SavedProgress, BodyLengths), Malformed> {
        let SavedSubscription { header, blocks } = &self.saved;
        let resource = self.scope.resource(&header.key.kind)?;
        let projection = self.followed.first().map(|informer| informer.query().projection.clone()).unwrap_or_default();
        let decoder = header.scope.has_bodies_for(&self.scope).then(|| Decoder::new(Arc::clone(&resource), projection));
        let cached = |key: &ObjectKey| self.informer_for(key)?.get(key.namespace(), key.name());

        let mut records = Vec::new();
        let mut bodies = BodyLengths::new();
        RecordReader::new(resource, decoder, &cached).read(blocks, |record, length| {
            bodies.extend((length > 0).then(|| (record.key.clone(), length)));
            records.push(record);
            Ok(())
        })?;
        let progress = SavedProgress {
            records,
            positions: header.positions.iter().cloned().map(Into::into).collect(),
            selectors: header.scope.selectors()?,
            covered: Box::new(header.scope.covered(&self.scope)?),
        };
        Ok((progress, bodies))
    }

    /// An object with no record is new only in a namespace that is selected now, and that the saved selector covered.
    fn narrow_to_selected_namespaces(&self, progress: &mut SavedProgress) {
        let saved = &self.saved.header.scope.namespace_labels;
        // Only the records show which namespaces another selector matched.
        let earlier =
            (!saved.is_empty() && *saved != self.scope.namespace_labels).then(|| covered_namespaces(progress));
        let selected = self.namespaces.as_ref().map(|namespaces| namespaces.key_filter());
        let covered = std::mem::replace(&mut progress.covered, Box::new(|_| false));
        progress.covered = Box::new(move |object| {
            let key = object.key();
            covered(object)
                && selected.as_ref().is_none_or(|is_selected| is_selected(key))
                && earlier.as_ref().zip(key.namespace()).is_none_or(|(earlier, name)| earlier.contains(name))
        });
    }

    fn informer_for(&self, key: &ObjectKey) -> Option<&Informer> {
        let own =
            self.followed.binary_search_by(|informer| informer.query().namespace.as_deref().cmp(&key.namespace()));
        self.followed.get(own.unwrap_or_default())
    }
}

/// Selects the namespaces that were deleted since the save while they matched, so that their objects get their deletes.
///
/// If the history does not have a Namespace's last labels, it counts as matching if the subscription had objects there.
async fn keep_deleted_namespaces(namespaces: &NamespaceSelection, progress: &SavedProgress, informers: &Informers) {
    let mut matched: BTreeMap<_, _> = covered_namespaces(progress).into_iter().map(|name| (name, true)).collect();
    for deleted in Recovery::deleted_since(&progress.positions, informers, namespaces.informer()).await {
        matched.insert(deleted.key().name().to_owned(), namespaces.matches(&deleted));
    }
    for (name, _) in matched.iter().filter(|(_, is_match)| **is_match) {
        namespaces.keep_if_deleted(name);
    }
}

/// The namespaces in which the subscription had objects when it was saved.
fn covered_namespaces(progress: &SavedProgress) -> BTreeSet<String> {
    let covered = progress.records.iter().filter(|record| record.dormant.is_none() && !record.lifetimes.is_empty());
    let names: BTreeSet<&str> = covered.filter_map(|record| record.key.namespace()).collect();
    names.into_iter().map(str::to_owned).collect()
}

fn no_progress() -> SavedProgress {
    SavedProgress {
        records: Vec::new(),
        positions: Vec::new(),
        selectors: Selectors::default(),
        covered: Box::new(|_| false),
    }
}
