//! Holds back the reports until a plugin has evaluated the objects that existed when this host began to lead.

use std::sync::Arc;

use tokio::sync::watch;

use super::policy_state::PolicyState;
use super::store::FindingsSink;
use crate::leadership::{Leadership, Term};

/// One plugin's first pass over its objects in the current term. Clones are the same pass.
#[derive(Clone)]
pub struct InitialEvaluation {
    plugin: Arc<str>,
    sink: FindingsSink,
    leadership: Leadership,
    /// The last term in which the pass was finished, or given up.
    finished_in: watch::Sender<Option<Term>>,
}

impl InitialEvaluation {
    pub fn new(plugin: Arc<str>, sink: FindingsSink, leadership: Leadership) -> Self {
        let pass = Self { plugin, sink, leadership, finished_in: watch::Sender::default() };
        pass.set_state(PolicyState::Pending);
        pass
    }

    /// Reports that the plugin has evaluated every object.
    pub fn finish(&self) {
        self.set_state(PolicyState::Evaluated(self.leadership.term()));
        self.finished_in.send_replace(self.leadership.term());
    }

    /// Reports that a load does not succeed, so that nobody waits for it.
    pub fn give_up(&self, has_running_version: bool) {
        if !has_running_version {
            self.set_state(PolicyState::Failed);
        }
        self.finished_in.send_replace(self.leadership.term());
    }

    /// Reports that the plugin has been removed, so that its results go.
    pub fn remove(&self) {
        self.set_state(PolicyState::Removed);
    }

    pub async fn wait(&self) {
        let term = self.leadership.term();
        self.finished_in.subscribe().wait_for(|finished_in| *finished_in == term).await.ok();
    }

    fn set_state(&self, state: PolicyState) {
        if let FindingsSink::Reports(reports) = &self.sink {
            reports.set_policy_state(&self.plugin, state);
        }
    }
}
