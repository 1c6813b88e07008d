//! The arguments that make a host one of several.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ArgGroup;
use humantime::parse_duration;
use kubehook_cluster::{ObjectKey, Shard};
use kubehook_ops::{Election, Lease, LeaseTimes};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::lease::LeaseName;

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
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = "kubehook", requires = "elected")]
    lease: LeaseName,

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
    /// `None` if no Lease is asked for.
    pub fn times(&self) -> Result<Option<LeaseTimes>> {
        let times = LeaseTimes::new(self.lease_duration, self.renew_deadline, self.retry_period)
            .map_err(|problem| anyhow!(problem))?;
        Ok((self.leader_elect || self.shard.is_some()).then_some(times))
    }

    pub fn election(&self, times: LeaseTimes, cluster: &Cluster, confined_to: Option<&str>) -> Result<Election> {
        let namespace = self.lease.namespace().or(confined_to).unwrap_or(&cluster.default_namespace);
        let key = ObjectKey::new(Some(namespace), &self.lease.name(self.shard));
        Ok(Election::new(Arc::clone(&cluster.source), Lease { key, times })?)
    }
}

/// An election that runs.
pub struct Candidacy {
    resign: CancellationToken,
    task: JoinHandle<()>,
}

impl Candidacy {
    pub fn start(election: Election) -> Self {
        let resign = CancellationToken::new();
        Self { task: tokio::spawn(election.run(resign.clone())), resign }
    }

    /// Ends the leadership, and waits until the Lease is free for another.
    pub async fn resign(self) {
        self.resign.cancel();
        self.task.await.ok();
    }
}
