//! What a host reports about its checkpoint, and which plugins have unsaved progress.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::error::CheckpointError;

/// What a host is doing with its checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckpointState {
    /// The host does not lead.
    #[default]
    Standby,
    /// The host is reading the checkpoint. Its plugins get no event before that.
    Loading,
    /// All progress is saved.
    Saved,
    /// Some progress is about to be saved.
    Saving,
    /// The last save failed. The plugins still get their events.
    Failing,
}

/// A host's checkpoint at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckpointStatus {
    /// The folder or the Secret.
    pub location: String,
    /// What the host is doing.
    pub state: CheckpointState,
    /// The size of the checkpoint.
    pub bytes: usize,
    /// When the checkpoint was last written.
    pub saved_at: Option<SystemTime>,
    /// How long the oldest unsaved progress has waited.
    pub age: Duration,
    /// Loads and saves that failed.
    pub errors: u64,
    /// Why the last load or save failed, unless one has succeeded since.
    pub error: Option<CheckpointError>,
}

/// One plugin's share of the checkpoint.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PluginCheckpointStatus {
    /// The size of the plugin's share.
    pub bytes: usize,
    /// How long the plugin's oldest unsaved progress has waited.
    pub age: Duration,
    /// How often a subscription went on without all the changes that it had missed.
    pub history_gaps: u64,
    /// Records that were dropped, because no subscription had covered their objects for a day.
    pub expired_records: u64,
}

pub struct HostMonitor {
    status: Mutex<CheckpointStatus>,
    plugins: Mutex<BTreeMap<String, Arc<PluginMonitor>>>,
    /// Is notified when a plugin's progress changes.
    pub changed: Arc<Notify>,
}

pub struct PluginMonitor {
    counts: Mutex<PluginCheckpointStatus>,
    unsaved: Mutex<Unsaved>,
    changed: Arc<Notify>,
    /// Each [`KeepParts`] holds a clone.
    keepers: Arc<()>,
}

/// When the oldest change was made, of those at each step on the way to the store.
#[derive(Default)]
struct Unsaved {
    waiting: Option<Instant>,
    being_saved: Option<Instant>,
}

/// Keeps a plugin's parts from expiring while it cannot use them.
pub struct KeepParts {
    _keeper: Arc<()>,
}

impl HostMonitor {
    pub fn new(location: String) -> Self {
        let status = CheckpointStatus { location, ..CheckpointStatus::default() };
        Self { status: Mutex::new(status), plugins: Mutex::default(), changed: Arc::default() }
    }

    pub fn status(&self) -> CheckpointStatus {
        let mut status = self.status.lock().clone();
        let oldest = self.plugins.lock().values().filter_map(|plugin| plugin.unsaved_since()).min();
        status.age = oldest.map(|oldest| oldest.elapsed()).unwrap_or_default();
        if status.state == CheckpointState::Saved && oldest.is_some() {
            status.state = CheckpointState::Saving;
        }
        status
    }

    pub fn update(&self, change: impl FnOnce(&mut CheckpointStatus)) {
        change(&mut self.status.lock());
    }

    /// Counts an error, and returns whether it differs from the last one.
    pub fn record_error(&self, error: &CheckpointError) -> bool {
        let mut status = self.status.lock();
        status.errors += 1;
        status.error.replace(error.clone()).as_ref() != Some(error)
    }

    pub fn plugin(&self, name: &str) -> Arc<PluginMonitor> {
        let new = || PluginMonitor {
            counts: Mutex::default(),
            unsaved: Mutex::default(),
            changed: Arc::clone(&self.changed),
            keepers: Arc::default(),
        };
        Arc::clone(self.plugins.lock().entry(name.to_owned()).or_insert_with(|| Arc::new(new())))
    }

    /// When the oldest change was made that no save has begun to write.
    pub fn waiting_since(&self) -> Option<Instant> {
        self.plugins.lock().values().filter_map(|plugin| plugin.unsaved.lock().waiting).min()
    }

    /// Reports that all changes so far are about to be collected.
    pub fn begin_save(&self) {
        for plugin in self.plugins.lock().values() {
            let unsaved = &mut *plugin.unsaved.lock();
            unsaved.being_saved = unsaved.being_saved.or(unsaved.waiting.take());
        }
    }

    /// Reports that the collected changes are saved, and how large each plugin's share is now.
    pub fn finish_save(&self, sizes: &BTreeMap<String, usize>) {
        for (name, plugin) in self.plugins.lock().iter() {
            plugin.unsaved.lock().being_saved = None;
            plugin.count(|counts| counts.bytes = sizes.get(name).copied().unwrap_or_default());
        }
    }

    /// Reports that another host has taken over, so nothing is left to save.
    pub fn forget_unsaved(&self) {
        self.begin_save();
        self.finish_save(&BTreeMap::new());
    }
}

impl PluginMonitor {
    pub fn status(&self) -> PluginCheckpointStatus {
        let age = self.unsaved_since().map(|since| since.elapsed()).unwrap_or_default();
        PluginCheckpointStatus { age, ..*self.counts.lock() }
    }

    pub fn count(&self, change: impl FnOnce(&mut PluginCheckpointStatus)) {
        change(&mut self.counts.lock());
    }

    /// Reports that the plugin has progress to save.
    pub fn mark_changed(&self) {
        self.unsaved.lock().waiting.get_or_insert_with(Instant::now);
        self.changed.notify_one();
    }

    pub fn keep_parts(&self) -> KeepParts {
        KeepParts { _keeper: Arc::clone(&self.keepers) }
    }

    pub fn keeps_parts(&self) -> bool {
        Arc::strong_count(&self.keepers) > 1
    }

    fn unsaved_since(&self) -> Option<Instant> {
        let unsaved = self.unsaved.lock();
        unsaved.being_saved.or(unsaved.waiting)
    }
}
