//! Each part prints a table, and returns its targets.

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
