//! Holds back the reports until a plugin has evaluated the objects that existed when this host began to lead.

use tokio::sync::watch;

use crate::leadership::{Leadership, Term};

/// One plugin's first pass over its objects in the current term. Clones are the same pass.
#[derive(Clone)]
pub struct InitialEvaluation {
    leadership: Leadership,
    /// The last term in which the pass was finished.
    finished_in: watch::Sender<Option<Term>>,
}

impl InitialEvaluation {
    pub fn new(leadership: Leadership) -> Self {
        Self { leadership, finished_in: watch::Sender::default() }
    }

    /// Reports that the plugin has evaluated every object, or will not do so soon.
    pub fn finish(&self) {
        self.finished_in.send_replace(self.leadership.term());
    }

    pub async fn wait(&self) {
        let term = self.leadership.term();
        self.finished_in.subscribe().wait_for(|finished_in| *finished_in == term).await.ok();
    }
}
