//! Hosts that share a Lease. Their Pods come from the replay server, and their Lease and Secrets are on a real one.

use std::path::PathBuf;

use anyhow::Result;
use kubehook_tests::{Cluster, EtcdWatch, eventually};
use serde_json::Value;

use crate::process::Process;
use crate::replay::start_server;
use crate::status::{wait_until_ready, wait_until_saved};
use crate::subject::Subject;

pub const CHANGES_PER_SECOND: usize = 100;

/// The subject must run the stopwatch plugin, which prints a line for each call.
pub struct Group<'a> {
    pub pods: usize,
    pub leader: Process,
    pub server: Process,
    pub secrets: EtcdWatch,
    pub leases: EtcdWatch,
    subject: &'a Subject,
    kubeconfig: PathBuf,
    _cluster: Cluster,
}

impl<'a> Group<'a> {
    /// Starts the servers and a leader, and waits until that has handled every Pod and saved its checkpoint.
    pub fn start(subject: &'a Subject, pods: usize) -> Result<Self> {
        eprintln!("  {}, with a Lease", subject.name);
        let cluster = Cluster::start();
        let api = cluster.api();
        eventually("the namespace exists", || api.try_send("GET", "/api/v1/namespaces/default", &Value::Null).ok());
        let secrets = cluster.watch_etcd("/registry/secrets/default");
        let leases = cluster.watch_etcd("/registry/leases/default");

        let kubeconfig = subject.workspace.path("kubeconfig");
        let server = start_server(pods, &kubeconfig, Some(&cluster.kubeconfig("admin")))?;
        server.line()?;
        let leader = subject.start(&kubeconfig, 1)?;
        let group = Self { pods, leader, server, secrets, leases, subject, kubeconfig, _cluster: cluster };
        group.wait_for_calls(pods)?;
        wait_until_saved(&group.leader)?;
        Ok(group)
    }

    /// Starts another host, and waits until its caches have synced.
    pub fn start_standby(&self) -> Result<Process> {
        let standby = self.subject.start(&self.kubeconfig, 1)?;
        wait_until_ready(&standby)?;
        Ok(standby)
    }

    /// Has the server begin to make this many changes at a steady rate.
    pub fn begin_changes(&self, count: usize) -> Result<()> {
        self.server.write_line(&format!("pace {count} {CHANGES_PER_SECOND}"))
    }

    /// Waits for the leader's next `count` calls, and returns the time of the last in microseconds.
    pub fn wait_for_calls(&self, count: usize) -> Result<u64> {
        (0..count).try_fold(0, |_, _| Ok(self.leader.pair()?.0))
    }
}
