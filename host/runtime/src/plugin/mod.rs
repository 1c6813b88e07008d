//! The life of one plugin.
//!
//! Each change to its files starts a load: compile, check, `init` and sync, beside whatever runs.
//! A load that succeeds sends a version to the plugin's dispatcher, which swaps it in between two
//! calls. The dispatcher owns what outlives a version: the queue, the state and the subscriptions.
//! On a standby it keeps the version aside, and swaps it in when the host comes to lead.

mod dispatch;
mod feeds;
mod load;
mod prepared;
pub(crate) mod route;
mod stats;
mod status;
mod subscriptions;
mod timers;
mod verdicts;

use std::sync::Arc;

use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{KeyValueStore, PluginLogger, PluginState};
use kubehook_cluster::text::shortened;
use kubehook_informer::{DEFAULT_QUEUE_LIMIT, Mode, WorkQueue};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::dispatch::Dispatcher;
use self::load::{Arrival, Load};
pub use self::prepared::{LoadError, Loader, PreparedPlugin};
pub use self::stats::{Durations, PluginStats};
pub(crate) use self::status::PluginHandle;
use self::status::Running;
pub use self::status::{LoadState, LoadStep, PluginStatus};
use crate::leadership::Term;
use crate::runtime::Shared;
use crate::{InboundEndpoint, PluginFiles};

/// In a snapshot, how often a call or an `init` is tried.
pub(crate) const SNAPSHOT_ATTEMPTS: u32 = 3;
const LAST_ERROR_BYTES: usize = 1024;

/// The runtime's hold on a plugin. Dropping it stops the plugin once its running call has ended.
pub(crate) struct Plugin {
    links: Links,
    files: PluginFiles,
    load: watch::Receiver<LoadState>,
    abandon_load: DropGuard,
    newest_terms: watch::Sender<Arc<Permissions>>,
    stop: DropGuard,
}

/// What a plugin's dispatcher and loads have in common.
#[derive(Clone)]
struct Links {
    name: Arc<str>,
    shared: Arc<Shared>,
    inbox: WorkQueue<Arc<str>>,
    door: InboundEndpoint,
    state: KeyValueStore,
    logger: PluginLogger,
    plugin_state: Arc<PluginState>,
    /// Those of the newest settings that could be read, which bind even an older version.
    newest_terms: watch::Receiver<Arc<Permissions>>,
    running: watch::Sender<Option<Running>>,
    /// The last term in which it judged all that existed, or was found not to do so soon.
    heard: watch::Sender<Option<Term>>,
    stats: Arc<Mutex<PluginStats>>,
    versions: mpsc::UnboundedSender<Arrival>,
}

impl Links {
    /// Lets the reports be written without waiting for this plugin any longer.
    fn mark_heard(&self) {
        self.heard.send_replace(self.shared.options.leadership.term());
    }

    fn note_error(&self, message: &str) {
        let message = shortened(message, LAST_ERROR_BYTES);
        self.stats.lock().last_error = Some((self.shared.informers.clock().date(), message));
    }
}

impl Plugin {
    pub fn start(files: PluginFiles, shared: Arc<Shared>, tasks: &TaskTracker) -> Self {
        let mode =
            if shared.options.once.is_some() { Mode::Snapshot { attempts: SNAPSHOT_ATTEMPTS } } else { Mode::Follow };
        let inbox = WorkQueue::new(shared.informers.clock().clone(), mode, DEFAULT_QUEUE_LIMIT);
        let (versions, arriving) = mpsc::unbounded_channel();
        let newest_terms = watch::Sender::new(Arc::new(terms(&files, &Permissions::default())));
        let stop = CancellationToken::new();
        let door = InboundEndpoint::new(inbox.clone(), shared.informers.clock().clone());
        door.set_newest(files.settings.as_ref().ok().and_then(|settings| settings.inbound.clone()));
        let links = Links {
            name: Arc::clone(&files.name),
            logger: PluginLogger::new(Arc::clone(&files.name), shared.options.observer.clone()),
            plugin_state: Arc::default(),
            newest_terms: newest_terms.subscribe(),
            shared,
            inbox,
            door,
            state: KeyValueStore::default(),
            running: watch::Sender::default(),
            heard: watch::Sender::default(),
            stats: Arc::default(),
            versions,
        };
        tasks.spawn(Dispatcher::new(links.clone()).run(arriving, stop.clone()));
        let (load, abandon_load) = Load::spawn(links.clone(), files.clone());
        Self { links, files, load, abandon_load, newest_terms, stop: stop.drop_guard() }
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

    pub fn window(&self) -> PluginHandle {
        PluginHandle { links: self.links.clone(), load: self.load.clone(), stopped: self.stop.token().clone() }
    }

    pub fn door(&self) -> InboundEndpoint {
        self.links.door.clone()
    }

    pub fn inbox(&self) -> &WorkQueue<Arc<str>> {
        &self.links.inbox
    }

    pub fn has_finalizers(&self) -> bool {
        self.links.plugin_state.caches.has_finalizers()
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
            LoadState::Loading(_) => false,
            LoadState::Waiting(_) => self.links.shared.options.once.is_none(),
            LoadState::Failed(_) | LoadState::Running | LoadState::Elsewhere(_) => true,
        }
    }
}

/// What can be read of the terms in `files`. Broken settings cannot end a dry run.
fn terms(files: &PluginFiles, earlier: &Permissions) -> Permissions {
    let grants = files.grants.as_deref().unwrap_or(&earlier.grants).clone();
    Permissions { grants, dry_run: files.dry_run || files.settings.is_err() && earlier.dry_run }
}
