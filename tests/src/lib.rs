//! What the end-to-end tests stand on: a real API server, and the `kubehook` binary as a process.
//!
//! Everything listens on loopback, and no process sees the user's environment or kubeconfig. `make
//! test` builds and installs what this needs.
#![expect(clippy::unwrap_used, reason = "in test support, a panic is the report")]

mod api;
mod cluster;
mod cpu;
mod etcd;
mod host;
mod probe;
mod proxy;
mod registry;
pub mod scripted_registry;
mod server;
pub mod stand_in;
mod workspace;
mod world;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use api::{Api, Namespace, config_map};
pub use cluster::Cluster;
pub use cpu::cpu_seconds;
pub use etcd::{EtcdWatch, EtcdWrite};
pub use host::{Ended, Host};
pub use probe::{Probe, get};
pub use proxy::{Link, Proxy};
pub use registry::Registry;
pub use server::{free_ports, tool};
pub use workspace::{LANGUAGES, Workspace, component, revised, tour, with_revision};
pub use world::World;

/// How long anything may take on a busy machine. A test that passes does not wait this long.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// A path in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Asks `probe` until it has an answer, and panics with `what` at the deadline.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(started.elapsed() < DEADLINE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
