//! Each part prints a table, and returns its targets.
//!
//! Each part's module comment gives its method. Unless that says otherwise:
//!
//! - The load is the server in `bench/replay`, which speaks JSON and protobuf. On two cores, a real API server would be
//!   the bottleneck. Its Pods belong to 200 seeded workloads of skewed size, with their own images, environment and
//!   sidecars. Each Pod has its own UID, node, addresses, container IDs and times. They average 11.4 KB of JSON, or
//!   6.3 KB without `managedFields`.
//! - The stream is a list of 10,000 Pods, and then three rounds that update each in a shuffled order. A round starts
//!   when the last has been handled, so nothing can merge.
//! - The job is to cache every Pod without `managedFields`, and to check each container's image on each event. A run
//!   counts only if every handler prints the exact number of events and of denied images.
//! - The peers are client-go's shared informer, a typed kube-rs reflector, and Kopf. kube-rs has mimalloc, as kubehook
//!   does. Go's and Python's garbage collectors are at their defaults.
//! - Whole processes are measured from outside: user and system time on all threads, and peak resident memory. CPU per
//!   event includes start-up and the list. The subjects take turns, and the compile cache is warm.
//! - kubehook runs at its defaults, so it keeps a checkpoint in a folder and records its calls. No peer does either.
//!
//! The shares of CPU in `docs/performance.md` are from `perf record` on the quick build, in a run of their own.

mod admission;
mod cel;
mod check;
mod checkpoint;
mod cloudevents;
mod editing;
mod events;
mod harness;
mod idle;
mod languages;
mod latency;
mod memory;
mod operator;
mod plugins;
mod records;
mod reload;
mod scale;
mod server;
mod timing;

use anyhow::Result;

use crate::Options;
use crate::report::Target;

const MANY_PLUGINS: usize = 50;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Part {
    Events,
    Memory,
    Scale,
    Plugins,
    Idle,
    Latency,
    Server,
    Reload,
    Checkpoint,
    Records,
    Operator,
    Admission,
    Cloudevents,
    Languages,
    Editing,
    Test,
    Check,
}

impl Part {
    pub fn run(self, options: &Options) -> Result<Vec<Target>> {
        eprintln!("{self:?}");
        match self {
            Self::Events => events::run(options),
            Self::Memory => memory::run(options),
            Self::Scale => scale::run(options),
            Self::Plugins => plugins::run(options),
            Self::Idle => idle::run(options),
            Self::Latency => latency::run(options),
            Self::Server => server::run(options),
            Self::Reload => reload::run(options),
            Self::Checkpoint => checkpoint::run(options),
            Self::Records => records::run(options),
            Self::Operator => operator::run(options),
            Self::Admission => admission::run(options),
            Self::Cloudevents => cloudevents::run(options),
            Self::Languages => languages::run(options),
            Self::Editing => editing::run(options),
            Self::Test => harness::run(options),
            Self::Check => check::run(options),
        }
    }
}
