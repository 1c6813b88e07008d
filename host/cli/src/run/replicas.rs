//! The arguments that make a host one of several.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ArgGroup;
use humantime::parse_duration;
use kubehook_cluster::Shard;
use kubehook_ops::{LeaseOptions, LeaseTimes, ShardLease};

use crate::lease::{DEFAULT_LEASE, LeaseName};

#[derive(clap::Args)]
#[command(next_help_heading = "Several hosts", group = ArgGroup::new("elected").multiple(true))]
pub struct ReplicaArgs {
    /// Act only while this host holds a Lease, and stand by otherwise
    #[arg(long, group = "elected", conflicts_with_all = ["once", "dry_run", "from"])]
    leader_elect: bool,

    /// Run only this share of the work, from 0/N on, under the shard's own Lease; --once, --dry-run and --from take none
    #[arg(long, value_name = "I/N", group = "elected")]
    pub shard: Option<Shard>,

    /// The Lease; its namespace defaults to --namespace, and then to the context's or the Pod's
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = DEFAULT_LEASE, requires = "elected")]
    pub lease: LeaseName,

    /// How long a standby waits for a leader that has gone silent
    #[arg(long, value_name = "DURATION", default_value = "15s", requires = "elected", value_parser = parse_duration)]
    lease_duration: Duration,

    /// How long a leader goes on without a renewal
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "elected", value_parser = parse_duration)]
    renew_deadline: Duration,

    /// How often the Lease is renewed, or tried for
    #[arg(long, value_name = "DURATION", default_value = "2s", requires = "elected", value_parser = parse_duration)]
    retry_period: Duration,
}

impl ReplicaArgs {
    /// Checks the election timings, and returns them if the flags ask for leader election.
    pub fn times(&self) -> Result<Option<LeaseTimes>> {
        let times = LeaseTimes::new(self.lease_duration, self.renew_deadline, self.retry_period)
            .map_err(|problem| anyhow!(problem))?;
        Ok((self.leader_elect || self.shard.is_some()).then_some(times))
    }

    /// The Lease to compete for. It is in `default_namespace`, unless `--lease` names another.
    pub fn lease(&self, times: LeaseTimes, default_namespace: &str) -> LeaseOptions {
        let shared = |shard| ShardLease { key: self.lease.key(None, default_namespace), shard };
        let shard = self.shard.filter(Shard::has_siblings).map(shared);
        LeaseOptions { key: self.lease.key(self.shard, default_namespace), times, shard }
    }
}
