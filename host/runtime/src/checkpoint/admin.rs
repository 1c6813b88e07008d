//! Reads or resets a checkpoint from outside its host.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_cluster::Clock;
use serde::Serialize;

use super::error::{CheckpointError, Malformed};
use super::format::{FORMAT, PartEntry, PartKey, SavedPart, SavedSubscription, parse_log};
use super::log::{Listing, LogReader, LogWriter, ReadLog};
use super::part::Part;
use super::store::{CheckpointStore, HEAD};

/// How many slots a reset empties at least. A damaged head cannot say which are in use.
const MIN_RESET_SLOTS: u32 = 48;

/// What a checkpoint holds. It has no object's content, and no key or value of a plugin's state.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CheckpointSummary {
    /// The folder or the Secret.
    pub location: String,
    /// The number of the format.
    pub format: u64,
    /// The time of the last save, in RFC 3339.
    pub saved_at: Option<String>,
    /// The checkpoint's size.
    pub bytes: usize,
    /// The progress of each plugin, sorted by name.
    pub plugins: Vec<PluginSummary>,
}

/// One plugin's progress.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginSummary {
    /// The plugin's name.
    pub name: String,
    /// The shard whose namespaces the progress is for, as `I/N`.
    pub shard: Option<String>,
    /// The plugin's share of the checkpoint's size.
    pub bytes: usize,
    /// The number of keys in the plugin's durable state.
    pub state_keys: usize,
    /// When the progress was first found unused, in RFC 3339. It is dropped a day later.
    pub unused_since: Option<String>,
    /// The progress of each subscription, sorted by name.
    pub subscriptions: Vec<SubscriptionSummary>,
}

/// One subscription's progress.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubscriptionSummary {
    /// The subscription's name.
    pub name: String,
    /// The kind that it watches.
    pub kind: String,
    /// The oldest resourceVersion that its watches had reached.
    pub position: Option<String>,
    /// The objects that it remembers.
    pub objects: usize,
    /// The objects with an event that the plugin has not finished.
    pub unfinished: usize,
    /// The objects that it no longer covers.
    pub uncovered: usize,
    /// The objects that are remembered by their identity alone.
    pub identity_only: usize,
    /// When the subscription was first found unused, in RFC 3339. It is dropped a day later.
    pub unused_since: Option<String>,
}

/// One shard's checkpoint.
pub struct CheckpointAdmin(LogReader);

impl CheckpointAdmin {
    /// The checkpoint of the shard with this index. A host with no shard is shard 0.
    pub fn new(store: Arc<dyn CheckpointStore>, shard: u32) -> Self {
        Self(LogReader { store, shard })
    }

    /// The folder or the Secret.
    pub fn location(&self) -> String {
        self.0.location()
    }

    /// What the checkpoint holds, or `None` if there is none. A host may be writing it.
    pub async fn summary(&self) -> Result<Option<CheckpointSummary>, CheckpointError> {
        let ReadLog { head: Some(head), bytes } = self.0.read().await? else { return Ok(None) };
        let plugins = self.parts(&bytes)?.into_values().map(summarize_part).collect::<Result<_, _>>();
        Ok(Some(CheckpointSummary {
            location: self.location(),
            format: FORMAT,
            saved_at: head.saved_at.map(rfc3339),
            bytes: bytes.len(),
            plugins: plugins.map_err(|problem| problem.at(self.location()))?,
        }))
    }

    /// Discards the checkpoint, whatever it holds. Returns whether there was one.
    pub async fn reset(&self) -> Result<bool, CheckpointError> {
        let LogReader { store, shard } = &self.0;
        if store.read(self.0.slot(HEAD)).await?.bytes.is_none() {
            return Ok(false);
        }
        store.acquire(*shard).await?;
        for number in HEAD..=store.segment_slots() {
            let stored = store.read(self.0.slot(number)).await?;
            if stored.bytes.is_some() {
                store.write(self.0.slot(number), None, &stored.version).await?;
            } else if number >= MIN_RESET_SLOTS {
                break;
            }
        }
        Ok(true)
    }

    /// Discards one plugin's progress and state. Returns whether there were any.
    pub async fn reset_plugin(&self, plugin: &str, clock: &Clock) -> Result<bool, CheckpointError> {
        let ReadLog { head: Some(head), bytes } = self.0.read().await? else { return Ok(false) };
        let (removed, kept): (Vec<_>, Vec<_>) =
            self.parts(&bytes)?.into_values().partition(|part| part.header.key.plugin == plugin);
        if removed.is_empty() {
            return Ok(false);
        }
        self.0.store.acquire(self.0.shard).await?;
        let mut listing = Listing { saved_at: clock.date(), shards: head.shards, parts: Vec::new() };
        let mut snapshot = Vec::new();
        for part in kept {
            listing.parts.push(PartEntry { key: part.header.key.clone(), generation: part.header.generation });
            Part::saved(part).encode(true, &mut snapshot).map_err(|problem| problem.at(self.location()))?;
        }
        let mut writer = LogWriter::new(self.0.clone(), Some(head), clock.nonce());
        writer.claim(|_| false).await?;
        writer.replace(&snapshot, listing).await?;
        writer.empty_free_slots().await.map(|()| true)
    }

    fn parts(&self, log: &[u8]) -> Result<BTreeMap<PartKey, SavedPart>, CheckpointError> {
        parse_log(log).map_err(|problem| problem.at(self.location()))
    }
}

fn summarize_part(part: SavedPart) -> Result<PluginSummary, Malformed> {
    Ok(PluginSummary {
        name: part.header.key.plugin,
        shard: part.header.key.shard.map(|shard| shard.to_string()),
        bytes: part.bytes,
        state_keys: part.state.len(),
        unused_since: part.header.unused_since.map(rfc3339),
        subscriptions: part.subscriptions.into_values().map(summarize_subscription).collect::<Result<_, _>>()?,
    })
}

fn summarize_subscription(saved: SavedSubscription) -> Result<SubscriptionSummary, Malformed> {
    let counts = saved.count()?;
    let versions = saved.header.positions.into_iter().map(|position| position.version);
    Ok(SubscriptionSummary {
        name: saved.header.key.name,
        kind: saved.header.key.kind,
        position: versions.min_by_key(|version| version.parse::<u128>().ok()),
        objects: counts.records,
        unfinished: counts.unfinished,
        uncovered: counts.dormant,
        identity_only: counts.identity_only,
        unused_since: saved.header.unused_since.map(rfc3339),
    })
}

fn rfc3339(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}
