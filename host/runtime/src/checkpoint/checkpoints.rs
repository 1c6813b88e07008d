//! A host's checkpoint, as its runtime and its dispatchers see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kubehook_cluster::Shard;
use kubehook_informer::{Backoff, Informers};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info, warn};

use super::blocking::blocking;
use super::error::CheckpointError;
use super::format::{PartHeader, PartKey, SavedPart, parse_log};
use super::import::{Siblings, merge, read_siblings};
use super::log::LogReader;
use super::monitor::{CheckpointState, CheckpointStatus, HostMonitor, PluginMonitor};
use super::open_part::OpenPart;
use super::part::Part;
use super::saved_scope::SavedScope;
use super::saver::{Current, Saver};
use super::session::{Session, SharedPart};
use super::store::CheckpointStore;
use crate::leadership::{Leadership, Term};
use crate::output::Output;

/// How long the last save can delay the exit, and keep the Lease from a standby.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// The checkpoint of one host. Clones are the same checkpoint.
#[derive(Clone)]
pub struct Checkpoints {
    reader: LogReader,
    shards: u32,
    informers: Informers,
    leadership: Leadership,
    monitor: Arc<HostMonitor>,
    current: watch::Sender<Option<Current>>,
    is_stopping: Arc<AtomicBool>,
}

impl Checkpoints {
    pub(crate) fn new(
        store: Arc<dyn CheckpointStore>,
        shard: Option<Shard>,
        informers: Informers,
        leadership: Leadership,
    ) -> Self {
        let reader = LogReader { store, shard: shard.map_or(0, Shard::index) };
        Self {
            monitor: Arc::new(HostMonitor::new(reader.location())),
            reader,
            shards: shard.map_or(1, Shard::count),
            informers,
            leadership,
            current: watch::Sender::default(),
            is_stopping: Arc::default(),
        }
    }

    /// Checks that the host may use its store, and that the checkpoint there can be read.
    pub async fn check(&self) -> Result<(), CheckpointError> {
        // A full disk must not hide a damaged checkpoint.
        let acquired = match self.reader.store.acquire(self.reader.shard).await {
            Err(error) if !error.is_transient() => return Err(error),
            acquired => acquired,
        };
        parse_log(&self.reader.read().await?.bytes).map_err(|problem| problem.at(self.reader.location()))?;
        acquired
    }

    /// Starts the task that loads and saves the checkpoint while the host leads. Dropping the handle is like a crash.
    pub fn start(&self, output: Output) -> AbortOnDropHandle<()> {
        let saver = Saver {
            reader: self.reader.clone(),
            shards: self.shards,
            clock: self.informers.clock().clone(),
            leadership: self.leadership.clone(),
            output,
            monitor: Arc::clone(&self.monitor),
            current: self.current.clone(),
        };
        AbortOnDropHandle::new(self.informers.supervisor().spawn("the saver of the checkpoint", saver.run()))
    }

    /// The checkpoint's state, size and errors.
    pub fn status(&self) -> CheckpointStatus {
        self.monitor.status()
    }

    /// Saves all progress of a host that is stopping, and logs if that fails.
    pub async fn save_last(&self) {
        let Some(Current { session, .. }) = self.current.borrow().clone() else { return };
        timeout(LAST_SAVE_TIMEOUT, self.leadership.during_term(session.save())).await.ok();
        let status = self.status();
        if status.state != CheckpointState::Saved && !status.age.is_zero() {
            warn!("the last {:.0?} of progress could not be saved, so those calls will be repeated", status.age);
        }
    }

    /// Reports that the plugins are about to stop because the host does, and not because they were removed.
    pub(crate) fn announce_stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    pub(crate) fn plugin(&self, name: &str) -> Arc<PluginMonitor> {
        self.monitor.plugin(name)
    }

    /// Waits until the log has been loaded, and returns the subscriptions that it had then.
    pub(crate) async fn saved_scopes(&self) -> Vec<SavedScope> {
        let current = self.current.subscribe().wait_for(Option::is_some).await.ok().and_then(|current| current.clone());
        let loaded = current.iter().flat_map(|current| &current.session.loaded);
        loaded.filter_map(|(plugin, header)| SavedScope::of(plugin, header)).collect()
    }

    /// Waits until the log has been loaded in `term`, and opens a plugin's part in it.
    pub(crate) async fn open(&self, plugin: &str, shard: Option<Shard>, term: Term) -> Option<OpenPart> {
        let is_loaded = |current: &Option<Current>| current.as_ref().is_some_and(|current| current.term == Some(term));
        let session = self.current.subscribe().wait_for(is_loaded).await.ok()?.clone()?.session;
        let key = PartKey { plugin: plugin.to_owned(), shard };
        // A plugin that was removed and has come back may still be in its last call.
        for other in session.overlapping(&key) {
            drop(other.user.acquire().await);
        }
        let shared = self.latest_part(&session, key).await;
        let permit = Arc::clone(&shared.user).acquire_owned().await.ok()?;
        Some(OpenPart::new(session, shared, permit))
    }

    /// Waits until it is known whether `part` can go on in `term`. It cannot if another host has written the log.
    pub(crate) async fn is_still_own(&self, part: &OpenPart, term: Option<Term>) -> bool {
        let is_same = |current: &Current| part.is_in(&current.session);
        let is_known = |current: &Option<Current>| {
            current.as_ref().is_none_or(|current| !is_same(current) || term.is_some() && current.term == term)
        };
        self.current.subscribe().wait_for(is_known).await.is_ok_and(|current| current.as_ref().is_some_and(is_same))
    }

    /// The part `key`, brought up to date with any later part that overlaps it.
    async fn latest_part(&self, session: &Session, key: PartKey) -> Arc<SharedPart> {
        let own = session.get(&key);
        let generation = own.as_ref().map_or(0, |own| own.part.lock().header.generation);
        let Siblings { parts: mut sources, errors } = self.read_siblings(session, &key, generation).await;
        let local = session.overlapping(&key);
        let is_outdated =
            !sources.is_empty() || local.iter().any(|other| other.part.lock().header.generation > generation);
        let report = |problem: &CheckpointError| {
            error!("plugin `{}` goes on without the progress of another shard: {problem}", key.plugin);
            self.plugin(&key.plugin).count(|counts| counts.history_gaps += 1);
        };
        errors.iter().for_each(report);
        if let Some(own) = own.filter(|_| !is_outdated) {
            return own;
        }

        if is_outdated {
            info!("plugin `{}` takes over its progress from other shards", key.plugin);
        }
        sources.extend(local.iter().map(|other| other.part.lock().to_saved()));
        let latest = sources.iter().map(|source| source.header.generation).max().unwrap_or_default();
        let merged = blocking(|| merge(key.clone(), sources)).unwrap_or_else(|problem| {
            report(&problem.at(self.reader.location()));
            SavedPart::new(PartHeader { key: key.clone(), generation: latest + 1, unused_since: None })
        });
        let shared = session.insert(Part::unsaved(merged));
        shared.monitor.mark_changed();
        shared
    }

    async fn read_siblings(&self, session: &Session, key: &PartKey, generation: u64) -> Siblings {
        let clock = self.informers.clock();
        let mut failures = 0_u32;
        loop {
            match read_siblings(&self.reader, session.shards(), key, generation).await {
                Ok(siblings) => return siblings,
                Err(problem) if failures == 0 => {
                    warn!("plugin `{}` waits for the progress of another shard: {problem}", key.plugin);
                }
                Err(_) => {}
            }
            failures = failures.saturating_add(1);
            clock.sleep(Backoff::REQUEST.delay(failures, clock)).await;
        }
    }
}
