//! `kubehook run`.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{
    Audience, FileWatch, LoadState, ManifestFiles, Name, Once, Output, PluginFiles, PluginFolder, PluginStatus,
    Reports, Runtime, RuntimeOptions,
};
use tokio::task::{JoinHandle, block_in_place};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::Exit;
use crate::cluster::ClusterArgs;
use crate::inbound::InboundArgs;
use crate::plugins::PluginArgs;
use crate::signals::Signals;

/// After a signal, how long a stdout or an HTTP answer that nobody reads can hold up the exit.
const LAST_OUTPUT_WITHIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// Exit when every plugin has handled what exists
    #[arg(long)]
    once: bool,

    /// Print each write as a diff and each HTTP request, and make neither
    #[arg(long)]
    dry_run: bool,

    /// Keep findings in the cluster as policy reports, in place of logging them
    #[arg(long, conflicts_with = "dry_run")]
    reports: bool,

    /// What this host's reports are called, if another host with other plugins keeps reports too
    #[arg(long, value_name = "NAME", default_value = "kubehook", requires = "reports", value_parser = parse_reports_name)]
    reports_name: String,

    /// With --once, how long a plugin's subscriptions may take to sync
    #[arg(long, value_name = "DURATION", default_value = "30s", requires = "once", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// How long a list or a watch may stay silent before it counts as broken
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = parse_silence)]
    watch_silence: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    inbound: InboundArgs,
}

/// A watch is renewed after two thirds of it, which the API server takes in whole seconds.
fn parse_silence(text: &str) -> Result<Duration> {
    let silence = humantime::parse_duration(text)?;
    ensure!((2..=3600).contains(&silence.as_secs()), "it must be between 2s and 1h");
    Ok(silence)
}

/// It is a label's value, and the start of each report's name.
fn parse_reports_name(text: &str) -> Result<String> {
    let name = Name::try_from(text.to_owned()).map_err(anyhow::Error::msg)?;
    ensure!(
        text.len() <= 63 && text.trim_matches('-') == text,
        "it has at most 63 characters, and no `-` at either end"
    );
    Ok(name.as_str().to_owned())
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    let (folder, plugins) = args.plugins.open()?;
    if plugins.is_empty() {
        if args.once {
            bail!(args.plugins.none_found());
        }
        warn!("{}; waiting for one", args.plugins.none_found());
    }
    let mut informer_options = Options::default();
    informer_options.silence = args.watch_silence;
    let cluster = tokio::select! {
        cluster = args.cluster.open(&informer_options.clock) => cluster?,
        () = signals.next() => return Ok(Exit::Success),
    };
    info!("running on {}; plugins that may write: {}", cluster.description, writers(&plugins, args.dry_run));

    let mut options = RuntimeOptions::default();
    (options.namespace, options.dry_run) = (args.cluster.namespace, args.dry_run);
    options.once = args.once.then_some(Once { sync_timeout: args.timeout, retry_sync: cluster.files.is_none() });
    let informers = Informers::new(Arc::clone(&cluster.source) as _, informer_options);
    if args.reports {
        let reports = tokio::select! {
            reports = Reports::open(&args.reports_name, Arc::clone(&cluster.source), &informers, &options) => reports,
            () = signals.next() => return Ok(Exit::Success),
        };
        let reports = reports.context("cannot keep reports")?;
        info!("findings become reports of the kind {}", reports.kind());
        options.audience = Audience::Reports(reports);
    }
    let (output, audience) = (Output::new(io::stdout())?, options.audience.clone());
    let mut runtime = Runtime::new(args.plugins.cache.sandbox()?, cluster.source, informers, output.clone(), options)?;
    let (listener, stop_listening) = (args.inbound.listen(&plugins).await?, CancellationToken::new());
    runtime.set_plugins(plugins);
    let serving = listener.map(|listener| tokio::spawn(listener.serve(runtime.doors(), stop_listening.clone())));

    let work = async {
        if !args.once {
            tokio::spawn(follow_manifests(cluster.files));
            match follow_plugins(folder, &mut runtime).await {}
        }
        runtime.settled().await;
        output.flush().await;
        let unwritten = if let Audience::Reports(reports) = &audience { reports.written().await } else { 0 };
        verdict(&runtime.status()).max(if unwritten > 0 { Exit::Failed } else { Exit::Success })
    };
    let exit = tokio::select! {
        exit = work => exit,
        () = output.failed() => Exit::Success,
        () = signals.next() => {
            info!("stopping once the running calls have ended");
            Exit::Success
        }
    };
    stop_listening.cancel();
    tokio::select! {
        () = wind_down(runtime, &output, serving) => {}
        () = signals.next() => warn!("stopping at once"),
    }
    match output.failure() {
        // The reader has what it wanted, as with `| head`.
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("cannot write to stdout: {error}"),
        _ => Ok(exit),
    }
}

fn writers(plugins: &[PluginFiles], dry_run: bool) -> String {
    if dry_run {
        return "none, since this is a dry run".to_owned();
    }
    let may_write = |plugin: &&PluginFiles| {
        plugin.settings.as_ref().is_ok_and(|settings| settings.allow.allows_writes() && !settings.dry_run)
    };
    let names: Vec<&str> = plugins.iter().filter(may_write).map(|plugin| &*plugin.name).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

async fn follow_plugins(mut folder: PluginFolder, runtime: &mut Runtime) -> Infallible {
    follow("the plugins stay as they are", folder.folders(), || {
        (folder.scan().map(|plugins| runtime.set_plugins(plugins)), folder.folders())
    })
    .await
}

async fn follow_manifests(files: Option<ManifestFiles>) {
    if let Some(mut files) = files {
        follow("the cluster stays as it was", files.folders(), || (files.sync(), files.folders())).await;
    }
}

/// Calls `look` after each change in the folders that it last named, and logs each new error once.
async fn follow<E: Display>(
    meanwhile: &str,
    mut folders: BTreeSet<PathBuf>,
    mut look: impl FnMut() -> (Result<(), E>, BTreeSet<PathBuf>),
) -> Infallible {
    let (mut watch, mut reported) = (FileWatch::default(), None);
    loop {
        watch.changed(&folders).await;
        let result;
        (result, folders) = block_in_place(&mut look);
        let problem = result.err().map(|error| error.to_string());
        if let Some(new) = problem.as_ref().filter(|_| problem != reported) {
            error!("{new}\n{meanwhile}");
        }
        reported = problem;
    }
}

fn verdict(plugins: &[PluginStatus]) -> Exit {
    let judge = |plugin: &PluginStatus| match (&plugin.load, plugin.queue.permanent_failures) {
        (LoadState::Running, 0) => Exit::Success,
        (LoadState::Running, failures) => {
            error!("plugin `{}` gave up on {failures} of its calls", plugin.name);
            Exit::Failed
        }
        _ => Exit::BadSetUp,
    };
    plugins.iter().map(judge).max().unwrap_or(Exit::Success)
}

async fn wind_down(runtime: Runtime, output: &Output, serving: Option<JoinHandle<()>>) {
    runtime.shut_down().await;
    if let Some(serving) = serving {
        tokio::time::timeout(LAST_OUTPUT_WITHIN, serving).await.ok();
    }
    if tokio::time::timeout(LAST_OUTPUT_WITHIN, output.flush()).await.is_err() {
        warn!("nobody reads stdout, so the last of the plugins' output is lost");
    }
}
