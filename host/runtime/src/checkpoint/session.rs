//! The parts of a log, from its load until another host writes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tracing::{info, warn};

use super::error::Malformed;
use super::format::{PartEntry, PartKey, SavedPart, ShardCount, SubscriptionHeader};
use super::log::Listing;
use super::monitor::{HostMonitor, PluginMonitor};
use super::part::{Part, has_expired};

pub struct Session {
    pub monitor: Arc<HostMonitor>,
    parts: Mutex<BTreeMap<PartKey, Arc<SharedPart>>>,
    /// The number of shards that the host runs with.
    own_shards: u32,
    shards: Mutex<ShardCount>,
    /// Those who wait for a save. Dropping a sender tells them that it was tried.
    requests: Mutex<Vec<oneshot::Sender<()>>>,
    pub requested: Notify,
    /// The headers of each plugin's subscriptions, as they were loaded.
    pub loaded: Vec<(String, SubscriptionHeader)>,
}

pub struct SharedPart {
    pub part: Mutex<Part>,
    pub monitor: Arc<PluginMonitor>,
    /// Has one permit, which the dispatcher holds that uses the part.
    pub user: Arc<Semaphore>,
}

impl Session {
    pub fn new(
        saved: BTreeMap<PartKey, SavedPart>,
        shards: ShardCount,
        own_shards: u32,
        monitor: Arc<HostMonitor>,
    ) -> Self {
        let headers = saved.iter().flat_map(|(key, part)| {
            part.subscriptions.values().map(|subscription| (key.plugin.clone(), subscription.header.clone()))
        });
        let session = Self {
            loaded: headers.collect(),
            monitor,
            parts: Mutex::default(),
            own_shards,
            shards: Mutex::new(ShardCount { count: shards.count.max(own_shards), ..shards }),
            requests: Mutex::default(),
            requested: Notify::new(),
        };
        for part in saved.into_values() {
            session.insert(Part::saved(part));
        }
        session
    }

    pub fn get(&self, key: &PartKey) -> Option<Arc<SharedPart>> {
        self.parts.lock().get(key).cloned()
    }

    /// Adds a part, in place of any with its key.
    pub fn insert(&self, part: Part) -> Arc<SharedPart> {
        let key = part.header.key.clone();
        let monitor = self.monitor.plugin(&key.plugin);
        let shared = Arc::new(SharedPart { part: Mutex::new(part), monitor, user: Arc::new(Semaphore::new(1)) });
        self.parts.lock().insert(key, Arc::clone(&shared));
        shared
    }

    /// The parts that may have a record of an object that the part `key` is for.
    pub fn overlapping(&self, key: &PartKey) -> Vec<Arc<SharedPart>> {
        self.parts.lock().iter().filter(|(other, _)| other.overlaps(key)).map(|(_, part)| Arc::clone(part)).collect()
    }

    /// How many shards may have a log with recent progress.
    pub fn shards(&self) -> u32 {
        self.shards.lock().count
    }

    /// Waits until all progress so far has been saved, or that has failed.
    pub async fn save(&self) {
        let (request, tried) = oneshot::channel();
        self.requests.lock().push(request);
        self.requested.notify_one();
        tried.await.ok();
    }

    pub fn take_requests(&self) -> Vec<oneshot::Sender<()>> {
        std::mem::take(&mut self.requests.lock())
    }

    /// The frames for what has changed since the last call, or for everything. No plugin's bodies exceed `cap`.
    pub fn encode(&self, is_snapshot: bool, cap: u64) -> Result<Vec<u8>, Malformed> {
        let mut log = Vec::new();
        for shared in self.all() {
            let mut part = shared.part.lock();
            part.budget.cap = cap;
            part.encode(is_snapshot, &mut log)?;
        }
        Ok(log)
    }

    pub fn listing(&self, now: SystemTime) -> Listing {
        let entry = |shared: Arc<SharedPart>| {
            let header = &shared.part.lock().header;
            PartEntry { key: header.key.clone(), generation: header.generation }
        };
        Listing { saved_at: now, shards: *self.shards.lock(), parts: self.all().into_iter().map(entry).collect() }
    }

    /// How much of the log is each plugin's.
    pub fn sizes(&self) -> BTreeMap<String, usize> {
        let mut sizes = BTreeMap::new();
        for shared in self.all() {
            let part = shared.part.lock();
            *sizes.entry(part.header.key.plugin.clone()).or_default() += part.bytes;
        }
        sizes
    }

    /// Drops all that has been unused for a day, and returns whether there was any.
    pub fn expire(&self, now: SystemTime) -> bool {
        self.expire_shards(now);
        let mut has_dropped = false;
        self.parts.lock().retain(|PartKey { plugin, .. }, shared| {
            let mut part = shared.part.lock();
            let is_open = shared.user.available_permits() == 0;
            if has_expired(&mut part.header.unused_since, is_open || shared.monitor.keeps_parts(), now) {
                info!("dropped progress of plugin `{plugin}` that had been unused for a day");
                has_dropped = true;
                return false;
            }
            let records = if is_open { part.expire(now) } else { 0 };
            if records > 0 {
                warn!(
                    "plugin `{plugin}` has forgotten {records} objects that were outside its subscriptions for a day"
                );
                shared.monitor.count(|counts| counts.expired_records += records as u64);
                has_dropped = true;
            }
            true
        });
        has_dropped
    }

    fn expire_shards(&self, now: SystemTime) {
        let shards = &mut *self.shards.lock();
        if has_expired(&mut shards.reduced_at, shards.count == self.own_shards, now) {
            *shards = ShardCount { count: self.own_shards, reduced_at: None };
        }
    }

    fn all(&self) -> Vec<Arc<SharedPart>> {
        self.parts.lock().values().cloned().collect()
    }
}
