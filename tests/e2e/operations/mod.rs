//! A host in production: looked into, failed over, sharded, fed from a registry, and installed.

mod candidates;
mod chart;
mod distribution;
mod failover;
mod health;
#[cfg(target_os = "linux")]
mod image;
mod logs;
mod make;
mod metrics;
pub mod registry;
mod shards;
#[cfg(target_os = "linux")]
mod tutorial;

use kubehook_tests::{Cluster, Host, Namespace, Probe, Workspace};

/// A host that serves its status.
struct Watched {
    host: Host,
    probe: Probe,
}

impl Watched {
    #[track_caller]
    fn of(host: Host) -> Self {
        Self { probe: Probe::of(&host), host }
    }

    /// Runs the plugins on the shared cluster.
    #[track_caller]
    fn start(workspace: &Workspace, flags: &str) -> Self {
        Self::of(
            workspace.start_on(&Cluster::shared().kubeconfig("admin"), &format!("run plugins {} {flags}", Probe::FLAG)),
        )
    }

    /// Runs the plugins on one namespace, in which its Lease is too.
    #[track_caller]
    fn start_in(workspace: &Workspace, namespace: &Namespace, flags: &str) -> Self {
        Self::start(workspace, &format!("-n {namespace} {flags}"))
    }

    /// Runs the plugins on the manifests in `cluster.json`.
    #[track_caller]
    fn on_files(workspace: &Workspace, flags: &str) -> Self {
        Self::of(workspace.start(&format!("run plugins -f cluster.json {} {flags}", Probe::FLAG)))
    }
}
