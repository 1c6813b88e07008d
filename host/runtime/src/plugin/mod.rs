//! The life of one plugin.
//!
//! Each change to its files starts a load: compile, check, `init` and sync, beside whatever runs.
//! A load that succeeds sends a version to the plugin's dispatcher, which swaps it in between two
//! calls. The dispatcher owns what outlives a version: the queue, the state and the subscriptions.

mod blueprint;
mod dispatch;
mod feeds;
mod load;
pub(crate) mod route;
mod subscriptions;
mod timers;
mod verdicts;

use std::sync::Arc;

use kubehook_capabilities::grants::Terms;
use kubehook_capabilities::{Lasting, Sample, State, Voice};
use kubehook_informer::{DEFAULT_QUEUE_LIMIT, Inbox, Mode, QueueStats};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use self::blueprint::{Blueprint, LoadError, Loader};
use self::dispatch::Dispatcher;
use self::load::{Load, Version};
use crate::runtime::Shared;
use crate::{Door, PluginFiles};

/// In a snapshot, how often a call or an `init` is tried.
pub(crate) const SNAPSHOT_ATTEMPTS: u32 = 3;

/// How far the newest version of a plugin's files has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// It is being compiled, initialised or synced.
    Loading,
    /// It cannot start yet, for this reason, and keeps trying.
    Waiting(String),
    /// It will not start, for this reason.
    Failed(String),
    /// It gets the events.
    Running,
}

/// One plugin at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginStatus {
    /// The name of its file.
    pub name: Arc<str>,
    /// The newest version of its files.
    pub load: LoadState,
    /// The digest of the module that gets the events.
    pub running: Option<String>,
    /// Whether that module can report findings.
    pub reports_findings: bool,
    /// Its queue.
    pub queue: QueueStats,
    /// Its own counters and gauges.
    pub metrics: Vec<Sample>,
}

impl PluginStatus {
    /// Whether an older version runs, because the newest cannot.
    pub fn is_stale(&self) -> bool {
        self.running.is_some() && matches!(self.load, LoadState::Waiting(_) | LoadState::Failed(_))
    }
}

/// The runtime's hold on a plugin. Dropping it stops the plugin once its running call has ended.
pub(crate) struct Plugin {
    links: Links,
    files: PluginFiles,
    load: watch::Receiver<LoadState>,
    abandon_load: DropGuard,
    newest_terms: watch::Sender<Arc<Terms>>,
    _stop: DropGuard,
}

/// What a plugin's dispatcher and loads have in common.
#[derive(Clone)]
struct Links {
    name: Arc<str>,
    shared: Arc<Shared>,
    inbox: Inbox,
    door: Door,
    state: State,
    voice: Voice,
    lasting: Arc<Lasting>,
    /// Those of the newest settings that could be read, which bind even an older version.
    newest_terms: watch::Receiver<Arc<Terms>>,
    running: watch::Sender<Option<Running>>,
    /// Cancelled once it has judged all that existed at its start, or will not do so soon.
    heard: CancellationToken,
    versions: mpsc::UnboundedSender<Version>,
}

/// The version that gets the events.
#[derive(Clone)]
struct Running {
    digest: String,
    reports_findings: bool,
}

impl Plugin {
    pub fn start(files: PluginFiles, shared: Arc<Shared>, tasks: &TaskTracker) -> Self {
        let mode =
            if shared.options.once.is_some() { Mode::Snapshot { attempts: SNAPSHOT_ATTEMPTS } } else { Mode::Follow };
        let inbox = Inbox::new(shared.informers.clock().clone(), mode, DEFAULT_QUEUE_LIMIT);
        let (versions, arriving) = mpsc::unbounded_channel();
        let newest_terms = watch::Sender::new(Arc::new(terms(&files, &Terms::default())));
        let stop = CancellationToken::new();
        let door = Door::new(inbox.clone(), shared.informers.clock().clone());
        door.set_newest(files.settings.as_ref().ok().and_then(|settings| settings.inbound.clone()));
        let links = Links {
            name: Arc::clone(&files.name),
            voice: Voice::new(Arc::clone(&files.name), shared.options.observer.clone()),
            lasting: Arc::default(),
            newest_terms: newest_terms.subscribe(),
            shared,
            inbox,
            door,
            state: State::default(),
            running: watch::Sender::default(),
            heard: stop.child_token(),
            versions,
        };
        tasks.spawn(Dispatcher::new(links.clone()).run(arriving, stop.clone()));
        let (load, abandon_load) = Load::spawn(links.clone(), files.clone());
        Self { links, files, load, abandon_load, newest_terms, _stop: stop.drop_guard() }
    }

    /// Starts to load `files`, unless they are what was loaded last.
    pub fn update(&mut self, files: PluginFiles) {
        if files == self.files {
            return;
        }
        self.newest_terms.send_if_modified(|newest| {
            let terms = Arc::new(terms(&files, newest));
            std::mem::replace(newest, terms) != *newest
        });
        if let Ok(settings) = &files.settings {
            self.links.door.set_newest(settings.inbound.clone());
        }
        (self.load, self.abandon_load) = Load::spawn(self.links.clone(), files.clone());
        self.files = files;
    }

    pub fn status(&self) -> PluginStatus {
        let (load, running) = (self.load.borrow().clone(), self.links.running.borrow().clone());
        let (queue, metrics) = (self.links.inbox.stats(), self.links.lasting.metrics.samples());
        let reports_findings = running.as_ref().is_some_and(|running| running.reports_findings);
        let running = running.map(|running| running.digest);
        PluginStatus { name: Arc::clone(&self.links.name), load, running, reports_findings, queue, metrics }
    }

    pub fn door(&self) -> Door {
        self.links.door.clone()
    }

    pub fn heard(&self) -> CancellationToken {
        self.links.heard.clone()
    }

    pub fn inbox(&self) -> &Inbox {
        &self.links.inbox
    }

    pub fn has_finalizers(&self) -> bool {
        self.links.lasting.caches.has_finalizers()
    }

    pub fn is_settled(&self) -> bool {
        self.is_load_over(&self.load.borrow()) && self.links.inbox.is_idle()
    }

    pub async fn settled(&self) {
        self.load.clone().wait_for(|state| self.is_load_over(state)).await.ok();
        self.links.inbox.idle().await;
    }

    /// A snapshot's load does not wait for ever, so its end can be awaited.
    fn is_load_over(&self, state: &LoadState) -> bool {
        match state {
            LoadState::Loading => false,
            LoadState::Waiting(_) => self.links.shared.options.once.is_none(),
            LoadState::Failed(_) | LoadState::Running => true,
        }
    }
}

/// What can be read of the terms in `files`. Broken settings cannot end a dry run.
fn terms(files: &PluginFiles, earlier: &Terms) -> Terms {
    let grants = files.grants.as_deref().unwrap_or(&earlier.grants).clone();
    Terms { grants, dry_run: files.dry_run || files.settings.is_err() && earlier.dry_run }
}
