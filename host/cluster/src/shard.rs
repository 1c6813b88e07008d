//! Assigns each name to one of several hosts.
//!
//! Hosts of any version must agree without communicating, so the hash function must never change. When the count
//! grows by one, the only names that move are those that go to the new shard.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::{Invalid, ObjectKey};

const MAX_SHARDS: u32 = 1000;

/// One of several shares of the work, written `I/N` and counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// Fails unless `index` is below `count`.
    pub fn new(index: u32, count: u32) -> Result<Self, Invalid> {
        if !(1..=MAX_SHARDS).contains(&count) {
            return Err(Invalid(format!("there can be 1 to {MAX_SHARDS} shards")));
        }
        if index >= count {
            return Err(Invalid(format!("shards count from 0, so the last of {count} is {}/{count}", count - 1)));
        }
        Ok(Self { index, count })
    }

    /// The shard's number, counted from 0.
    pub fn index(self) -> u32 {
        self.index
    }

    /// The number of shards.
    pub fn count(self) -> u32 {
        self.count
    }

    /// Whether there is more than one shard. A single shard is the same as no sharding.
    pub fn has_siblings(&self) -> bool {
        self.count > 1
    }

    /// The shard with this index and the same count. An index past the last wraps around.
    #[must_use]
    pub fn with_index(self, index: u32) -> Self {
        Self { index: index % self.count, ..self }
    }

    /// The shard that owns `name`, by Lamping and Veach's jump consistent hash.
    #[must_use]
    pub fn owner_of(self, name: &str) -> Self {
        let mut state = Sha256::digest(name).iter().take(8).fold(0_u64, |state, byte| state << 8 | u64::from(*byte));
        let mut index = 0;
        let mut next = 0;
        while next < u64::from(self.count) {
            index = next;
            state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
            next = ((index + 1) << 31) / ((state >> 33) + 1);
        }
        self.with_index(index as u32)
    }

    /// Whether this shard owns `name`.
    pub fn owns(self, name: &str) -> bool {
        self.owner_of(name) == self
    }

    /// Whether this shard handles an object. A cluster-scoped object is assigned by its name, so a Namespace is on
    /// the same shard as its content.
    pub fn handles(self, key: &ObjectKey) -> bool {
        self.owns(key.namespace().unwrap_or(key.name()))
    }

    /// Whether this shard caches an object. Every shard caches cluster-scoped objects, which any handler may look up.
    pub fn caches(self, key: &ObjectKey) -> bool {
        key.namespace().is_none_or(|namespace| self.owns(namespace))
    }
}

impl FromStr for Shard {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let (index, count) = numbers.ok_or_else(|| Invalid("write a shard as I/N, such as 0/3".to_owned()))?;
        Self::new(index, count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Serialize for Shard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Shard {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
