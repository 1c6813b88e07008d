//! Keeps shards of two counts from acting together.
//!
//! The leaders of all N shards also hold the Lease that a host with no shards would, under the one identity `N shards`.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{ObjectKey, Reason, Shard, SourceError, Writer};

use super::holder::{Holder, other_shard_count};
use super::record::{LeaseLock, LeaseSpec, Observed};

/// How often a write is repeated at once, when another shard has written first.
const MAX_CONFLICTS: u32 = 10;

/// The Lease that a host's shard holds together with the other shards.
#[derive(Clone, Debug)]
pub struct ShardLease {
    /// The namespace and name of the Lease, with no shard's suffix.
    pub key: ObjectKey,
    /// The host's shard.
    pub shard: Shard,
}

pub struct ShardGroup {
    lock: LeaseLock,
    pub shard: Shard,
    observed: Observed,
}

impl ShardGroup {
    pub fn new(cluster: Arc<dyn Writer>, ShardLease { key, shard }: ShardLease) -> Result<Self, SourceError> {
        Ok(Self { lock: LeaseLock::new(cluster, key)?, shard, observed: Observed::default() })
    }

    /// Joins the group, or renews its Lease. Returns the reason if hosts of another count hold that.
    pub async fn hold(&mut self, duration: Duration, is_leading: bool) -> Result<Option<String>, SourceError> {
        let identity = self.identity();
        let mut conflicts = 0;
        loop {
            let record = self.lock.read().await?;
            record.iter().for_each(|record| self.observed.update(&record.spec));
            let holder = record.as_ref().and_then(|record| record.holder());
            if self.observed.held_by_other_until(&identity).is_some() {
                return Ok(Some(other_shard_count(self.shard.count(), holder.map_or(1, |holder| holder.shards))));
            }
            let mut members = holder.filter(|holder| holder.identity == identity).unwrap_or_default().members;
            let was_member = !members.insert(self.shard.index());
            let holder =
                Holder { identity: identity.clone(), shards: self.shard.count(), members, ..Holder::default() };
            let claim = LeaseSpec::claim(record.as_ref().map(|record| &record.spec), &identity, duration);
            match self.lock.write(record.as_ref(), &claim, Some(&holder)).await {
                // The Lease cannot have expired under a leader, so the other write was a shard's, and has renewed it.
                Err(error) if error.reason == Reason::Conflict && is_leading && was_member => return Ok(None),
                Err(error) if error.reason == Reason::Conflict && conflicts < MAX_CONFLICTS => conflicts += 1,
                written => return written.map(|()| None),
            }
        }
    }

    /// Leaves the group. The last shard to leave releases its Lease.
    pub async fn leave(&self) -> Result<(), SourceError> {
        while let Some(record) = self.lock.read().await?
            && let Some(mut holder) = record.holder().filter(|holder| holder.identity == self.identity())
            && holder.members.remove(&self.shard.index())
        {
            let spec = if holder.members.is_empty() { record.spec.released() } else { record.spec.renewed() };
            match self.lock.write(Some(&record), &spec, Some(&holder)).await {
                Err(error) if error.reason == Reason::Conflict => {}
                written => return written,
            }
        }
        Ok(())
    }

    fn identity(&self) -> String {
        format!("{} shards", self.shard.count())
    }
}
