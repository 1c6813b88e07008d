//! A plugin's durable state: in its key-value store while it runs, and a copy otherwise.

use kubehook_capabilities::{KeyValueStore, StateEntries};

use super::error::Malformed;
use super::format::{Frame, pack_state};

#[derive(Default)]
pub struct DurableState {
    saved: StateEntries,
    live: Option<KeyValueStore>,
    /// Whether the log's state is not the one to build on.
    must_rewrite: bool,
}

impl DurableState {
    pub fn saved(saved: StateEntries) -> Self {
        Self { saved, ..Self::default() }
    }

    pub fn entries(&self) -> StateEntries {
        self.live.as_ref().map_or_else(|| self.saved.clone(), KeyValueStore::entries)
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_none() && self.saved.is_empty()
    }

    /// Saves `store` from now on. If there is saved state, that replaces the store's content.
    pub fn follow(&mut self, store: &KeyValueStore, on_change: impl Fn() + Send + Sync + 'static) {
        if self.live.is_some() {
            return;
        }
        match std::mem::take(&mut self.saved) {
            saved if saved.is_empty() => self.must_rewrite = true,
            saved => store.restore(saved),
        }
        store.track(on_change);
        self.live = Some(store.clone());
    }

    /// Copies the store's content, and stops following it.
    pub fn retire(&mut self) {
        if let Some(store) = self.live.take() {
            self.must_rewrite |= !store.take_changes().is_empty();
            self.saved = store.entries();
            store.stop_tracking();
        }
    }

    /// Drops the state of a plugin that no longer keeps any, since it would fall behind the progress.
    pub fn discard(&mut self) {
        self.retire();
        self.must_rewrite |= !std::mem::take(&mut self.saved).is_empty();
    }

    /// The frames for what has changed since the last call, or with `rewrite` for everything.
    pub fn frames(&mut self, rewrite: bool) -> Result<Vec<Frame>, Malformed> {
        let mut frames = Vec::new();
        let mut changes = self.live.as_ref().map(KeyValueStore::take_changes).unwrap_or_default();
        if std::mem::take(&mut self.must_rewrite) || rewrite {
            frames.push(Frame::ClearState);
            changes = self.entries().into_iter().map(|(key, value)| (key, Some(value))).collect();
        }
        frames.extend(pack_state(&changes)?.into_iter().map(Frame::State));
        Ok(frames)
    }
}
