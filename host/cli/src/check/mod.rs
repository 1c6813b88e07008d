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
#[command(
    mut_arg("namespace", |arg| {
        arg.long_help(None).help("Check only this namespace; manifests that name none are in it [default: all]")
    }),
    mut_arg("from", |arg| {
        arg.long_help(None).help("Check these manifests: a file, a folder, or - for stdin (repeatable)")
    })
)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// The files and folders of manifests to check [default: the cluster]
    #[arg(value_name = "PATH")]
    manifests: Vec<PathBuf>,

    /// Skip the paths that match this pattern, written as in .gitignore (repeatable).
    ///
    /// The pattern also applies to a path that is named on the command line.
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// Print the findings as table, json, sarif or junit, or write them to a file (repeatable) [default: table]
    ///
    /// If every format goes to a file, the table goes to stdout. If another format takes stdout, the summary goes to
    /// stderr.
    #[arg(short, long, value_name = "FORMAT[=FILE]")]
    output: Vec<Destination>,

    /// Exit 1 for a `fail` of at least this severity; an `error` always exits 1
    #[arg(long, value_name = "SEVERITY", default_value = "info")]
    fail_on: Threshold,

    /// Fail only for findings that this file does not list.
    ///
    /// A listed finding becomes a `skip`. A finding is identified by its file, object, policy, rule, container and
    /// message, and not by its line. Run the check from the folder in which the baseline was written. The summary
    /// counts the entries that no longer occur.
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Accept the current findings, and list them in this file for --baseline.
    ///
    /// The baseline takes each `fail`, and the errors about the input. It covers a broken file only until that file
    /// changes, and never a policy's own `error`. The file is `{"version": 1, "findings": [...]}`, with one finding on
    /// each line.
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,

    /// How long a plugin's subscriptions may take to sync
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Lay the manifests over the cluster's objects, and show the findings on the manifests.
    ///
    /// A manifest replaces the whole live object of its name. What that would break in other live objects is not shown.
    /// A manifest with no namespace is in that of --namespace, or else in the context's. Lookups see every namespace.
    /// If you may list a kind only in --namespace, they see only that one, and the log says so.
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
