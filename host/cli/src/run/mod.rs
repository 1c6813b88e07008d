//! `kubehook run`.

mod admission;
mod inbound;
mod replicas;

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kubehook_cluster::Shard;
use kubehook_informer::Options;
use kubehook_ops::{Host, OnceSummary, ReportsOptions};
use kubehook_runtime::{LoadState, Name, Once, Output, PluginFiles, PluginFolder, PluginStatus};
use tracing::{error, info, warn};

use self::admission::AdmissionArgs;
use self::inbound::InboundArgs;
use self::replicas::ReplicaArgs;
use crate::checkpoint::{CheckpointArg, Location, VALUE_NAME};
use crate::cluster::ClusterArgs;
use crate::exit::Exit;
use crate::host_paths;
use crate::plugins::PluginArgs;
use crate::signals::Signals;
use crate::stdout::Stdout;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// Handle what exists, and what has changed since the last run, and then exit.
    ///
    /// Later changes, timers, periodic resyncs and requeues are ignored. Each object is tried three times, and is
    /// resynced at the plugin's request at most ten times.
    #[arg(long)]
    once: bool,

    /// Print each write as a diff and each HTTP request, and make neither.
    ///
    /// Grants and RBAC still apply. The host uses no checkpoint and no Lease.
    #[arg(long)]
    dry_run: bool,

    /// Keep findings in the cluster as policy reports, in place of logging them.
    ///
    /// The cluster needs the CRDs of openreports.io/v1alpha1, or else those of wgpolicyk8s.io/v1alpha2. It cannot go
    /// with --dry-run.
    #[arg(long, conflicts_with = "dry_run")]
    reports: bool,

    /// The start of each report's name.
    ///
    /// Hosts with the same name share their reports. A shard adds its number, as in kubehook-0.
    #[arg(long, value_name = "NAME", default_value = "kubehook", requires = "reports", value_parser = parse_reports_name)]
    reports_name: String,

    /// With --once, how long a plugin's subscriptions may take to sync
    #[arg(long, value_name = "DURATION", default_value = "30s", requires = "once", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// How long a list or a watch may stay silent before it counts as broken, from 2s to 1h.
    ///
    /// A watch is renewed after two thirds of this time.
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = parse_silence)]
    watch_silence: Duration,

    /// Serve health, status and Prometheus metrics at this HOST:PORT or :PORT [default: off]
    ///
    /// :PORT is every IPv4 and IPv6 address. The routes are /healthz, /readyz, /readyz/admission, /metrics, /status and
    /// /explain. The last two answer on loopback only. The listener has no TLS and no authentication.
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// Where to save the plugins' progress [default: Secrets beside the Lease, or with no Lease a folder in
    /// ~/.local/state/kubehook]
    ///
    /// DIR is a folder, which one host can use at a time. The default folder is under $XDG_STATE_HOME if that is set.
    /// Each cluster, path of PLUGINS and --namespace has its own.
    ///
    /// secret:NAME is a set of Secrets whose names start with NAME. Their namespace defaults to the Lease's, then to
    /// --namespace, and then to the context's. With the default Lease, they are kubehook-checkpoint, and
    /// kubehook-checkpoint-1 to -48.
    ///
    /// With none, every object is an initial add after a restart, and a missed delete is lost. --dry-run and --from use
    /// no checkpoint.
    #[arg(long, value_name = VALUE_NAME)]
    checkpoint: Option<CheckpointArg>,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    replicas: ReplicaArgs,

    #[command(flatten)]
    inbound: InboundArgs,

    #[command(flatten)]
    admission: AdmissionArgs,
}

/// A watch is renewed after two thirds of this time, and the API server takes that timeout in whole seconds.
fn parse_silence(text: &str) -> Result<Duration> {
    let silence = humantime::parse_duration(text)?;
    ensure!((2..=3600).contains(&silence.as_secs()), "it must be between 2s and 1h");
    Ok(silence)
}

/// The name must be valid as a label's value, and as the start of each report's name.
fn parse_reports_name(text: &str) -> Result<String> {
    let name = Name::try_from(text.to_owned()).map_err(anyhow::Error::msg)?;
    ensure!(
        text.len() <= 63 && text.trim_matches('-') == text,
        "it has at most 63 characters, and no `-` at either end"
    );
    Ok(name.as_str().to_owned())
}

impl Args {
    /// A dry run or a run on files must not touch the Lease or the checkpoint of a host that does the real work.
    fn does_real_work(&self) -> bool {
        !self.dry_run && !self.cluster.has_files()
    }

    /// Tells a host that has no Lease from others: by its machine and its plugins' path.
    fn local_identity(&self) -> String {
        let path = self.plugins.path.canonicalize().unwrap_or_else(|_| self.plugins.path.clone());
        format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), path.display())
    }

    /// Each shard has reports of its own, or it would delete the others' as outdated.
    fn reports_name(&self) -> Result<String> {
        let Some(shard) = self.replicas.shard.filter(Shard::has_siblings) else {
            return Ok(self.reports_name.clone());
        };
        parse_reports_name(&format!("{}-{}", self.reports_name, shard.index()))
            .context("--reports-name is too long for a shard")
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    // A single pass must not take the Lease from a host that keeps running.
    let lease_times = args.replicas.times()?.filter(|_| !args.once && args.does_real_work());
    let (folder, plugins) = args.plugins.open()?;
    if plugins.is_empty() {
        if args.once {
            bail!(args.plugins.no_plugins_message());
        }
        warn!("{}; waiting for one", args.plugins.no_plugins_message());
    }
    let mut informer_options = Options::default();
    informer_options.silence = args.watch_silence;
    let cluster = tokio::select! {
        cluster = args.cluster.open(&informer_options.clock) => cluster?,
        () = signals.next() => return Ok(exit_after_signal(args.once)),
    };
    info!("running on {}; plugins that may write: {}", cluster.description, describe_writers(&plugins, args.dry_run));

    let namespace = args.cluster.namespace.as_deref();
    let default_namespace = namespace.unwrap_or(&cluster.default_namespace);
    let lease = lease_times.map(|times| args.replicas.lease(times, default_namespace));
    let mut options = args.plugins.runtime_options();
    options.host_paths.extend(args.cluster.host_path());
    if let Some(CheckpointArg::Folder(folder)) = &args.checkpoint {
        options.host_paths.push(host_paths::checkpoint(folder.clone()));
    }
    if args.does_real_work() {
        let location = Location {
            checkpoint: args.checkpoint.as_ref(),
            lease: lease.as_ref().map(|_| args.replicas.lease.key(None, default_namespace)),
            plugins: Some(&args.plugins.path),
            namespace,
        };
        options.checkpoint = location.store(&cluster)?;
    }
    options.namespace = namespace.map(str::to_owned);
    options.dry_run = args.dry_run;
    options.shard = args.replicas.shard;
    options.once = args.once.then_some(Once { sync_timeout: args.timeout, retry_sync: cluster.files.is_none() });
    let identity = lease
        .as_ref()
        .map_or_else(|| args.local_identity(), |_| args.replicas.lease.key(None, default_namespace).to_string());
    let reports = args.reports.then(|| args.reports_name()).transpose()?.map(|name| ReportsOptions { name, identity });
    let output = Output::new(Stdout::open())?;
    args.inbound.warn_if_missing(&plugins);
    if !args.once && args.does_real_work() {
        args.admission.warn_if_missing(&plugins);
    }
    let admission = args.admission.options(lease.as_ref().map(|lease| &lease.key), &args.plugins.path)?;

    let builder = Host::builder(cluster.source, args.plugins.cache.sandbox()?)
        .plugins(plugins)
        .informer_options(informer_options)
        .runtime_options(options)
        .output(output.clone())
        .lease(lease)
        .reports(reports)
        .inbound_listener(args.inbound.options())
        .admission_listener(admission)
        .health_listener(args.listen)
        .follow_manifests(cluster.files.filter(|_| !args.once));
    let host = tokio::select! {
        // A signal interrupts only a start that has to wait. It must not hide an error that is found at once.
        biased;
        host = builder.start() => host?,
        () = signals.next() => return Ok(exit_after_signal(args.once)),
    };
    let mode = if args.once { Mode::Once } else { Mode::Follow(Box::new(folder)) };
    run_host(host, mode, &output, async || signals.next().await).await
}

enum Mode {
    /// Handles the objects that exist, and exits.
    Once,
    /// Runs until a signal, and reloads the plugins when this folder changes.
    Follow(Box<PluginFolder>),
}

/// Runs `host` until it is done, fails or gets a signal, and then shuts it down. A further signal cuts that short.
async fn run_host(mut host: Host, mode: Mode, output: &Output, mut next_signal: impl AsyncFnMut()) -> Result<Exit> {
    let is_once = matches!(mode, Mode::Once);
    let work = async {
        match mode {
            Mode::Once => host.finish_once().await.map(|summary| exit_code(&summary)),
            Mode::Follow(folder) => Err(host.follow_plugins(*folder).await),
        }
    };
    let result = tokio::select! {
        result = work => result,
        () = output.failed() => Ok(Exit::Success),
        () = next_signal() => {
            info!("stopping once the running calls have ended");
            Ok(exit_after_signal(is_once))
        }
    };
    tokio::select! {
        stopped = host.shut_down() => stopped?,
        () = next_signal() => warn!("stopping at once"),
    }
    let exit = result?;
    match output.failure() {
        // A broken pipe means that the reader has what it wanted, as with `| head`.
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("cannot write to stdout: {error}"),
        _ => Ok(exit),
    }
}

/// A signal is the normal end of a host, and a failure of a single pass.
fn exit_after_signal(is_once: bool) -> Exit {
    if !is_once {
        return Exit::Success;
    }
    error!("a signal ended the run before every object was handled");
    Exit::Failed
}

fn describe_writers(plugins: &[PluginFiles], dry_run: bool) -> String {
    if dry_run {
        return "none, since this is a dry run".to_owned();
    }
    let may_write = |plugin: &&PluginFiles| {
        plugin.settings.as_ref().is_ok_and(|settings| settings.allow.allows_writes() && !settings.dry_run)
    };
    let names: Vec<&str> = plugins.iter().filter(may_write).map(|plugin| &*plugin.name).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

fn exit_code(summary: &OnceSummary) -> Exit {
    let of_reports = if summary.unwritten_reports > 0 { Exit::Failed } else { Exit::Success };
    summary.plugins.iter().map(plugin_exit_code).fold(of_reports, Exit::max)
}

fn plugin_exit_code(plugin: &PluginStatus) -> Exit {
    match (&plugin.load, plugin.queue.permanent_failures) {
        (LoadState::Running, 0) | (LoadState::Elsewhere(_), _) => Exit::Success,
        (LoadState::Running, failures) => {
            error!("plugin `{}` gave up on {failures} of its calls", plugin.name);
            Exit::Failed
        }
        _ => Exit::Error,
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;

    use kubehook_cluster::{Clock, MemoryCluster};
    use kubehook_sandbox::Sandbox;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_panic_ends_the_run_with_an_error_that_names_the_task() {
        let folder = tempfile::tempdir().unwrap();
        for mode in [Mode::Once, Mode::Follow(Box::new(PluginFolder::open(folder.path()).unwrap()))] {
            let cluster = Arc::new(MemoryCluster::new(Clock::system()));
            let host = Host::builder(cluster, Sandbox::new(None).unwrap()).start().await.unwrap();
            host.informers().supervisor().spawn("a dispatcher", async { panic!("on purpose") }).await.unwrap();
            let result = run_host(host, mode, &Output::discard(), async || pending().await).await;
            let error = result.err().unwrap().to_string();
            assert!(error.starts_with("the host has failed: a dispatcher panicked\n"), "{error}");
        }
    }
}
