//! Which part of the host's checkpoint a plugin has open.
//!
//! A dry run saves nothing. When it ends, the plugin goes on from the progress that it had before the dry run.

use std::sync::Arc;

use kubehook_capabilities::KeyValueStore;
use kubehook_cluster::Shard;

use crate::checkpoint::{Checkpoints, KeepParts, OpenPart};
use crate::leadership::Term;
use crate::load::Version;

/// What is saved of one version.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Usage {
    shard: Option<Shard>,
    /// A policy rebuilds its findings from initial adds, so only its durable state is saved.
    saves_progress: bool,
}

pub struct PluginCheckpoint {
    plugin: Arc<str>,
    checkpoints: Option<Checkpoints>,
    open: Option<(OpenPart, Usage)>,
    /// Held until a version runs for real, since the plugin may need its saved progress then.
    keep: Option<KeepParts>,
}

impl PluginCheckpoint {
    pub fn new(plugin: Arc<str>, checkpoints: Option<Checkpoints>) -> Self {
        let mut checkpoint = Self { plugin, checkpoints, open: None, keep: None };
        checkpoint.release();
        checkpoint
    }

    /// The open part, if it takes the progress of the plugin's subscriptions.
    pub fn progress(&self) -> Option<&OpenPart> {
        self.open.as_ref().filter(|(_, usage)| usage.saves_progress).map(|(part, _)| part)
    }

    /// Whether `version` needs just the part that is open.
    pub fn fits(&self, version: &Version) -> bool {
        self.usage(version) == self.open.as_ref().map(|(_, usage)| *usage)
    }

    /// Opens the part that `version` needs, if any, and returns whether an earlier run has left anything in it.
    ///
    /// Without a term, this never ends for a version that needs a part.
    pub async fn open(&mut self, version: &Version, term: Option<Term>) -> bool {
        let Some((checkpoints, usage)) = self.checkpoints.as_ref().zip(self.usage(version)) else { return false };
        let part = async { checkpoints.open(&self.plugin, usage.shard, term?).await };
        let Some(part) = part.await else { return std::future::pending().await };
        let has_content = part.has_content();
        self.open = Some((part, usage));
        has_content
    }

    /// Takes the settings of a version that is about to get calls. Saved state is put in `state`.
    pub fn configure(&mut self, version: &Version, state: &KeyValueStore) {
        if let Some((part, _)) = &self.open {
            part.configure(version.settings.limits.checkpoint, version.has_durable_state.then_some(state));
        }
        if !version.authorizer.is_dry_run() {
            self.keep = None;
        }
    }

    /// Stops saving. What has been saved stays for a later version.
    pub fn release(&mut self) {
        self.keep = self.checkpoints.as_ref().map(|checkpoints| checkpoints.plugin(&self.plugin).keep_parts());
        self.open = None;
    }

    /// Lets the saved progress expire, since another shard takes it over.
    pub fn leave(&mut self) {
        self.keep = None;
    }

    /// Call it before the subscriptions end for the last time.
    pub fn close(&self) {
        if let Some((part, _)) = self.open.as_ref().filter(|_| self.checkpoints.iter().any(Checkpoints::is_stopping)) {
            part.close();
        }
    }

    /// Waits until it is known whether the queue can go on in `term`. It cannot if another host has led meanwhile.
    pub async fn is_still_own(&self, term: Option<Term>) -> bool {
        match self.checkpoints.as_ref().zip(self.progress()) {
            Some((checkpoints, part)) => checkpoints.is_still_own(part, term).await,
            None => false,
        }
    }

    fn usage(&self, version: &Version) -> Option<Usage> {
        let has_something_to_save = !version.is_policy || version.has_durable_state;
        let is_used = self.checkpoints.is_some() && has_something_to_save && !version.authorizer.is_dry_run();
        is_used.then_some(Usage { shard: version.authorizer.shard, saves_progress: !version.is_policy })
    }
}
