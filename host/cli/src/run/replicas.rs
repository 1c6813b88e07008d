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
    /// Use leader election: act only while this host holds a Lease, and stand by otherwise.
    ///
    /// A standby keeps its plugins loaded and its caches synced. It cannot go with --once, --dry-run or --from.
    #[arg(long, group = "elected", conflicts_with_all = ["once", "dry_run", "from"])]
    leader_elect: bool,

    /// Run only share I of N of the plugins and namespaces, counted from 0.
    ///
    /// Each shard has a Lease of its own, such as kubehook-0-of-3, so a second host with the same --shard is its
    /// standby. With --once, --dry-run or --from, a shard takes no Lease. N is at most 1000. Stop every host before you
    /// change N.
    #[arg(long, value_name = "I/N", group = "elected")]
    pub shard: Option<Shard>,

    /// The Lease for --leader-elect or --shard.
    ///
    /// The Lease's namespace defaults to --namespace, and then to the context's or the Pod's. Hosts with other plugins
    /// need another Lease.
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = DEFAULT_LEASE, requires = "elected")]
    pub lease: LeaseName,

    /// How long a standby waits for a leader that has gone silent, in whole seconds up to 1h
    #[arg(long, value_name = "DURATION", default_value = "15s", requires = "elected", value_parser = parse_duration)]
    lease_duration: Duration,

    /// How long a leader keeps acting after its last renewal began.
    ///
    /// The deadline must be shorter than --lease-duration, and longer than 1.2 times --retry-period.
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "elected", value_parser = parse_duration)]
    renew_deadline: Duration,

    /// How often the leader renews the Lease, and a standby tries to take it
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
