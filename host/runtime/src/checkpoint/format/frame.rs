//! The frames of the log. Reading them in order gives a checkpoint's content.

use std::fmt;
use std::time::SystemTime;

use kubehook_cluster::{Kind, Shard};
use kubehook_informer::Position;
use serde::{Deserialize, Serialize};

use super::compressed::{Compressed, MAX_STRUCTURE_BYTES};
use super::records::Block;
use super::scope::Scope;
use crate::checkpoint::error::Malformed;

#[derive(Deserialize, Serialize)]
pub enum Frame {
    /// Creates or updates a part. The frames up to the next one of these belong to it.
    Part(PartHeader),
    RemovePart(PartKey),
    /// A [`SubscriptionHeader`], which creates or updates a subscription. The records that follow belong to it.
    Subscription(Compressed),
    RemoveSubscription(SubscriptionKey),
    /// Each record replaces any earlier one of its name.
    Records(Block),
    /// A list of changes to the plugin's state: each a key, with its value unless it was deleted.
    State(Compressed),
    ClearState,
}

/// Names a part, which is the progress of one plugin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct PartKey {
    pub plugin: String,
    /// The shard whose objects the part has, if the plugin is split by namespace.
    pub shard: Option<Shard>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct PartHeader {
    pub key: PartKey,
    /// Of two parts that overlap, the one with the higher generation has the later progress.
    pub generation: u64,
    /// When the part was first found unused.
    pub unused_since: Option<SystemTime>,
}

/// Names a subscription. Another version of its kind has the same objects, so the version is not part of the name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct SubscriptionKey {
    pub name: String,
    pub group: String,
    pub kind: String,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct SubscriptionHeader {
    pub key: SubscriptionKey,
    pub scope: Scope,
    pub positions: Vec<StoredPosition>,
    /// When the subscription was first found unused.
    pub unused_since: Option<SystemTime>,
}

impl SubscriptionHeader {
    /// A `namespaceSelector` follows the other fields, and is left out if there is none.
    pub fn pack(&self) -> Result<Compressed, Malformed> {
        match self.scope.namespace_labels.as_str() {
            "" => Compressed::pack(self),
            selector => Compressed::pack(&(self, selector)),
        }
    }

    pub fn unpack(packed: &Compressed) -> Result<Self, Malformed> {
        let bytes = packed.expand(MAX_STRUCTURE_BYTES)?;
        let (mut header, rest) = postcard::take_from_bytes::<Self>(&bytes).map_err(Malformed::new)?;
        if !rest.is_empty() {
            header.scope.namespace_labels = postcard::from_bytes(rest).map_err(Malformed::new)?;
        }
        Ok(header)
    }
}

/// A [`Position`] as it is stored.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct StoredPosition {
    pub namespace: Option<String>,
    pub shard: Option<Shard>,
    pub version: String,
    pub last_change: String,
}

impl Frame {
    pub fn append_to(&self, log: &mut Vec<u8>) -> Result<(), Malformed> {
        postcard::to_io(self, log).map(drop).map_err(Malformed::new)
    }
}

impl PartKey {
    /// Whether both parts can have a record of the same object.
    pub fn overlaps(&self, other: &Self) -> bool {
        let are_siblings = |(a, b): (Shard, Shard)| a.count() == b.count() && a != b;
        self.plugin == other.plugin && !self.shard.zip(other.shard).is_some_and(are_siblings)
    }
}

impl SubscriptionKey {
    pub fn new(name: &str, kind: &Kind) -> Self {
        Self { name: name.to_owned(), group: kind.group().to_owned(), kind: kind.name().to_owned() }
    }
}

impl fmt::Display for SubscriptionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl From<Position> for StoredPosition {
    fn from(Position { namespace, shard, version, last_change }: Position) -> Self {
        Self { namespace, shard, version, last_change }
    }
}

impl From<StoredPosition> for Position {
    fn from(StoredPosition { namespace, shard, version, last_change }: StoredPosition) -> Self {
        Self { namespace, shard, version, last_change }
    }
}
