//! Checkpoints, with real processes on a real API server.

mod command;
mod delivery;
mod folder;
mod secrets;

use std::fs;
use std::path::PathBuf;

use kubehook_tests::{Cluster, Ended, Host, Namespace, Probe, Workspace};

use crate::{brief, namespace};

/// Short, with room for a busy machine.
const ELECTED: &str = "--leader-elect --lease-duration 8s --renew-deadline 6s --retry-period 500ms";

/// A workspace whose plugins run on a namespace of their own.
struct Site {
    here: Namespace,
    workspace: Workspace,
}

impl Site {
    fn with(plugin: &str, settings: &str) -> Self {
        Self { here: namespace("checkpoint"), workspace: Workspace::with(plugin, settings) }
    }

    /// `event-log`, whose host has handled the ConfigMaps `a` and `b`, and has stopped.
    fn after_one_run(flags: &str) -> Self {
        let site = Self::with("event-log", "");
        site.here.put("a", "private-value");
        site.here.put("b", "private-value");
        let host = site.start(flags);
        host.line(serde_json::json!({"name": "b"}));
        host.stop();
        site
    }

    fn spawn_as(&self, user: &str, arguments: &str) -> Host {
        self.workspace.start_on(&Cluster::shared().kubeconfig(user), &format!("{arguments} -n {}", self.here))
    }

    fn start(&self, flags: &str) -> Host {
        self.spawn_as("admin", &format!("run plugins {} {flags}", Probe::FLAG))
    }

    fn run(&self, arguments: &str) -> Ended {
        self.spawn_as("admin", arguments).wait()
    }

    /// The events of a single pass, as `event name initial`.
    #[track_caller]
    fn once(&self, flags: &str) -> Vec<String> {
        brief(&self.run(&format!("run plugins --once {flags}")).expect(0, &[]).lines, "event name initial")
    }

    /// The folders of the checkpoints in the default place.
    fn folders(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.workspace.path(".local/state/kubehook")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path().join("shard-0")).collect()
    }
}
