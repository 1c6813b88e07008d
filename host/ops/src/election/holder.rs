//! What a Lease says about its holder, so that a host can tell whether it is a standby for that one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub const HOLDER_ANNOTATION: &str = "kubehook.io/holder";

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Holder {
    /// The holder that this describes. Another program may have taken the Lease, and left the annotation as it was.
    pub identity: String,
    pub shards: u32,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub plugins: BTreeSet<String>,
    /// On the Lease that shards hold together: the shards that have a leader.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub members: BTreeSet<u32>,
}

impl Holder {
    /// Why the host that `self` describes cannot stand in for `leader`.
    pub fn mismatch(&self, leader: &Self) -> Option<String> {
        if self.shards != leader.shards {
            return Some(other_shard_count(self.shards, leader.shards));
        }
        (!self.plugins.is_empty() && self.plugins.is_disjoint(&leader.plugins)).then(|| {
            let theirs = Vec::from_iter(leader.plugins.iter().map(String::as_str)).join(", ");
            format!("its holder runs none of this host's plugins, only [{theirs}]; give this host another --lease")
        })
    }
}

pub fn other_shard_count(own: u32, theirs: u32) -> String {
    format!("the number of shards is {theirs} for its holder and {own} here; stop those hosts, or use another --lease")
}
