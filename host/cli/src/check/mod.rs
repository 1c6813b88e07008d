//! `kubehook check`.

mod audit;
mod input;
mod json;
mod junit;
mod sarif;
mod table;

use std::io;
use std::time::Duration;

use anyhow::{Result, ensure};
use kubehook_capabilities::Severity;
use kubehook_informer::Options;
use kubehook_ops::Host;
use kubehook_runtime::{FindingsSink, Once, Output};

use self::audit::Audit;
use self::input::Input;
use crate::cluster::ClusterArgs;
use crate::exit::Exit;
use crate::plugins::PluginArgs;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// Exit 1 for a failure of at least this severity; an error always does
    #[arg(long, value_name = "SEVERITY", default_value = "info")]
    fail_on: Threshold,

    /// How long a plugin's subscriptions may take to sync
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Lay the manifests of --from over the cluster's objects, and show the findings on the manifests
    #[arg(long, requires = "from", help_heading = "Cluster")]
    over_cluster: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Sarif,
    Junit,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    Info,
    Low,
    Medium,
    High,
    Critical,
    Never,
}

impl Threshold {
    fn severity(self) -> Option<Severity> {
        match self {
            Self::Info => Some(Severity::Info),
            Self::Low => Some(Severity::Low),
            Self::Medium => Some(Severity::Medium),
            Self::High => Some(Severity::High),
            Self::Critical => Some(Severity::Critical),
            Self::Never => None,
        }
    }
}

pub async fn check(args: Args) -> Result<Exit> {
    let (_, plugins) = args.plugins.open()?;
    ensure!(!plugins.is_empty(), args.plugins.no_plugins_message());
    let informer_options = Options::default();
    let Input { cluster, manifests } = Input::open(&args.cluster, args.over_cluster, &informer_options.clock).await?;

    let mut options = args.plugins.runtime_options();
    options.host_paths.extend(args.cluster.host_path());
    options.namespace = args.cluster.namespace;
    options.dry_run = true;
    options.findings_sink = FindingsSink::Caller;
    options.once = Some(Once { sync_timeout: args.timeout, retry_sync: manifests.is_none() || args.over_cluster });
    let host = Host::builder(cluster, args.plugins.cache.sandbox()?)
        .plugins(plugins)
        .informer_options(informer_options)
        .runtime_options(options)
        // Stdout is for the findings alone.
        .output(Output::new(io::stderr())?)
        .start()
        .await?;

    let audit = Audit::run(&host, manifests.as_ref(), args.fail_on.severity()).await?;
    // The process ends here, and freeing a large cluster object by object would only delay that.
    std::mem::forget((host, manifests));
    stdout::print(&match args.output {
        Format::Table => table::render(&audit),
        Format::Json => json::render(&audit)?,
        Format::Sarif => sarif::render(&audit),
        Format::Junit => junit::render(&audit)?,
    })?;
    Ok(audit.exit())
}
