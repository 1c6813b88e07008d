//! Which of several hosts a name falls to.
//!
//! Hosts agree on it without talking, across versions too, so the function must never change. When the count grows
//! by one, the only names that move are those that go to the new shard.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::{Invalid, ObjectKey};

const MAX_SHARDS: u32 = 1000;

/// One of several shares of the work, written `I/N` and counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// Which one it is.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// Whether there are others. The only shard of one is the same as none.
    pub fn has_siblings(&self) -> bool {
        self.count > 1
    }

    /// The sibling of this number. One past the last starts again at 0.
    #[must_use]
    pub fn sibling(self, index: u32) -> Self {
        Self { index: index % self.count, ..self }
    }

    /// The sibling that `name` falls to, by Lamping and Veach's jump consistent hash.
    #[must_use]
    pub fn owner_of(self, name: &str) -> Self {
        let mut state = Sha256::digest(name).iter().take(8).fold(0_u64, |state, byte| state << 8 | u64::from(*byte));
        let (mut index, mut next) = (0, 0);
        while next < u64::from(self.count) {
            index = next;
            state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
            next = ((index + 1) << 31) / ((state >> 33) + 1);
        }
        self.sibling(index as u32)
    }

    /// Whether `name` falls to this one.
    pub fn owns(self, name: &str) -> bool {
        self.owner_of(name) == self
    }

    /// Whether this one handles an object. One in no namespace goes by its name, so a Namespace is with its content.
    pub fn handles(self, key: &ObjectKey) -> bool {
        self.owns(key.namespace().unwrap_or(key.name()))
    }

    /// Whether this one caches an object. All cache those in no namespace, which any handler may look up.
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
