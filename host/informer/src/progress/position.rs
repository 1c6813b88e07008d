//! How far a watch had got.

use kubehook_cluster::{ObjectKey, Shard};

/// Every change up to `version`, of the objects that the position spans, is part of the records that go with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The one namespace that was watched.
    pub namespace: Option<String>,
    /// The shard whose objects were handled.
    pub shard: Option<Shard>,
    /// The version of the last list, event or bookmark.
    pub version: String,
    /// The version of the last list or event. Nothing changed between it and `version`.
    pub last_change: String,
}

impl Position {
    pub(crate) fn spans(&self, key: &ObjectKey) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| key.namespace() == Some(namespace))
            && self.shard.is_none_or(|shard| shard.handles(key))
    }
}
