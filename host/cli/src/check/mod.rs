//! `kubehook check`.

mod audit;
mod baseline;
mod evaluate;
mod formats;
mod input;
mod mutate;
mod paths;
mod repository;
mod rounds;
mod unused_files;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use kubehook_capabilities::Severity;
use kubehook_informer::Options;
use kubehook_runtime::{FindingsSink, Once};

use self::baseline::Baseline;
use self::evaluate::Evaluator;
use self::formats::Destination;
use self::input::Input;
use crate::cluster::ClusterArgs;
use crate::exit::Exit;
use crate::plugins::PluginArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// Files and folders of manifests, as for --from [default: the cluster]
    #[arg(value_name = "PATH")]
    manifests: Vec<PathBuf>,

    /// Skip the paths that match this pattern, written as in .gitignore (repeatable)
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// Print the findings as table, json, sarif or junit, or write them to a file (repeatable) [default: table]
    #[arg(short, long, value_name = "FORMAT[=FILE]")]
    output: Vec<Destination>,

    /// Exit 1 for a failure of at least this severity; an error always does
    #[arg(long, value_name = "SEVERITY", default_value = "info")]
    fail_on: Threshold,

    /// Fail only for findings that this file does not list
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Accept today's findings, and list them in this file for --baseline
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,

    /// How long a plugin's subscriptions may take to sync
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Lay the manifests over the cluster's objects, and show the findings on the manifests
    #[arg(long, help_heading = "Cluster")]
    over_cluster: bool,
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
    unused_files::refuse(&args.plugins.path, &plugins)?;
    ensure!(!plugins.is_empty(), args.plugins.no_plugins_message());
    let destinations = Destination::complete(&args.output)?;
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;

    let mut informer_options = Options::default();
    let input = Input::open(&args, &informer_options.clock).await?;
    if !input.is_live {
        // The in-memory cluster keeps each object's plain text, which the caches share.
        informer_options.plain_bytes = usize::MAX;
    }
    let written = destinations.iter().filter_map(Destination::file).chain(args.write_baseline.as_deref());
    let plugin_files = plugins.iter().flat_map(|plugin| [&*plugin.settings_path, &*plugin.module_path]);
    paths::refuse_overwrites(written, input.files().chain(plugin_files).chain(args.baseline.as_deref()))?;

    let mut options = args.plugins.runtime_options();
    options.host_paths.extend(args.cluster.host_path());
    options.dry_run = true;
    options.sends_policy_reads = true;
    options.findings_sink = FindingsSink::Caller;
    options.once = Some(Once { sync_timeout: args.timeout, retry_sync: input.is_live });
    if input.manifests.is_none() {
        options.namespace.clone_from(&args.cluster.namespace);
    }
    let evaluator = Evaluator { plugins, sandbox: args.plugins.cache.sandbox()?, informer_options, options };
    let mut audit = evaluator.audit(input).await?;
    audit.fail_on = args.fail_on.severity();

    let baseline = match &args.write_baseline {
        Some(file) => Some(Baseline::write(file, &audit)?),
        None => baseline,
    };
    if let Some(baseline) = baseline {
        baseline.apply(&mut audit);
    }
    formats::write(&audit, &destinations)?;
    let exit = audit.exit();
    // The process ends here, and freeing a large audit finding by finding would only delay that.
    std::mem::forget(audit);
    Ok(exit)
}
