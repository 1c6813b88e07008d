//! `kubehook run`.

mod follow;
mod inbound;
mod replicas;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use futures::future::FusedFuture;
use kubehook_cluster::Shard;
use kubehook_informer::{Informers, Options};
use kubehook_ops::{Election, Listener, Overview};
use kubehook_runtime::{FindingsSink, LoadState, Name, Once, Output, PluginFiles, PluginStatus, Reports, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use self::follow::{follow_manifests, follow_plugins};
use self::inbound::InboundArgs;
use self::replicas::{Candidacy, ReplicaArgs};
use crate::Exit;
use crate::cluster::ClusterArgs;
use crate::plugins::PluginArgs;
use crate::signals::Signals;
use crate::stdout::Stdout;

/// After a signal, how long a running call can keep the Lease from a standby.
const HAND_OVER_WITHIN: Duration = Duration::from_secs(1);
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

    /// Serve /healthz, /readyz, /status and /metrics at this HOST:PORT, or :PORT
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    replicas: ReplicaArgs,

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

impl Args {
    /// Each shard has reports of its own, or it would delete the others' as outdated.
    fn reports_name(&self) -> Result<String> {
        let Some(shard) = self.replicas.shard.filter(Shard::has_siblings) else {
            return Ok(self.reports_name.clone());
        };
        parse_reports_name(&format!("{}-{}", self.reports_name, shard.index()))
            .context("--reports-name is too long for a shard")
    }

    async fn listen(&self) -> Result<Option<Listener>> {
        let Some(address) = &self.listen else { return Ok(None) };
        let listener = Listener::bind(address, None).await?;
        info!("serving health, status and metrics at {}", listener.url());
        Ok(Some(listener))
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    // A run that ends or only pretends must not take the Lease from one that works.
    let lease_times = args.replicas.times()?.filter(|_| !args.once && !args.dry_run && !args.cluster.has_files());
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

    let namespace = args.cluster.namespace.as_deref();
    let election = lease_times.map(|times| args.replicas.election(times, &cluster, namespace)).transpose()?;
    let (seat, shard) = (election.as_ref().map(Election::seat), args.replicas.shard);
    let mut options = args.plugins.runtime_options();
    (options.namespace, options.dry_run, options.shard) = (namespace.map(str::to_owned), args.dry_run, shard);
    options.leadership = seat.as_ref().map(|seat| seat.leadership()).unwrap_or_default();
    options.once = args.once.then_some(Once { sync_timeout: args.timeout, retry_sync: cluster.files.is_none() });
    let informers = Informers::new(Arc::clone(&cluster.source) as _, informer_options);
    if args.reports {
        let name = args.reports_name()?;
        let reports = tokio::select! {
            reports = Reports::open(Arc::clone(&cluster.source), &informers, options.report_options(&name)) => reports,
            () = signals.next() => return Ok(Exit::Success),
        };
        let reports = reports.context("cannot keep reports")?;
        info!("findings become reports of the kind {}", reports.kind());
        options.findings_sink = FindingsSink::Reports(reports);
    }
    let (output, findings_sink) = (Output::new(Stdout::open())?, options.findings_sink.clone());
    let mut runtime =
        Runtime::new(args.plugins.cache.sandbox()?, cluster.source, informers.clone(), output.clone(), options)?;
    let (listener, stop_listening) = (args.inbound.listen(&plugins).await?, CancellationToken::new());
    let health = args.listen().await?;
    runtime.set_plugins(plugins);
    let serving =
        listener.map(|listener| tokio::spawn(listener.serve_plugins(runtime.endpoints(), stop_listening.clone())));
    if let Some(health) = health {
        tokio::spawn(health.serve_health(Overview { plugins: runtime.monitor(), informers, seat, shard }));
    }
    let candidacy = election.map(Candidacy::start);

    let work = async {
        if !args.once {
            tokio::spawn(follow_manifests(cluster.files));
            match follow_plugins(folder, &mut runtime).await {}
        }
        runtime.settled().await;
        output.flush().await;
        let unwritten = if let FindingsSink::Reports(reports) = &findings_sink { reports.written().await } else { 0 };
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
        () = wind_down(runtime, candidacy, &output, serving) => {}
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

fn verdict(plugins: &[PluginStatus]) -> Exit {
    let judge = |plugin: &PluginStatus| match (&plugin.load, plugin.queue.permanent_failures) {
        (LoadState::Running, 0) | (LoadState::Elsewhere(_), _) => Exit::Success,
        (LoadState::Running, failures) => {
            error!("plugin `{}` gave up on {failures} of its calls", plugin.name);
            Exit::Failed
        }
        _ => Exit::BadSetUp,
    };
    plugins.iter().map(judge).max().unwrap_or(Exit::Success)
}

async fn wind_down(runtime: Runtime, candidacy: Option<Candidacy>, output: &Output, serving: Option<JoinHandle<()>>) {
    let mut calls_ended = pin!(runtime.shut_down().fuse());
    if let Some(candidacy) = candidacy {
        timeout(HAND_OVER_WITHIN, &mut calls_ended).await.ok();
        candidacy.resign().await;
    }
    if !calls_ended.is_terminated() {
        calls_ended.await;
    }
    if let Some(serving) = serving {
        timeout(LAST_OUTPUT_WITHIN, serving).await.ok();
    }
    if timeout(LAST_OUTPUT_WITHIN, output.flush()).await.is_err() {
        warn!("nobody reads stdout, so the last of the plugins' output is lost");
    }
}
