//! A host that has started: waiting for it, and shutting it down.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, OptionFuture, join};
use kubehook_informer::{Informers, Supervisor, TaskPanic};
use kubehook_runtime::{Output, PluginFiles, PluginFolder, PluginStatus, Reports, Runtime};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::follow::follow_plugin_folder;
use crate::admission::AdmissionServer;
use crate::election::RunningElection;
use crate::snapshot::HostMonitor;
use crate::status::Status;

/// During shutdown, how long a running call can keep the Lease from a standby.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(1);
/// During shutdown, how long a stdout or an HTTP response that nobody reads can delay the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// After a panic, how long shutdown waits for running calls. One of them may be waiting for the task that is gone.
const CALLS_TIMEOUT_AFTER_PANIC: Duration = Duration::from_secs(5);

/// A background task of a host has panicked, so the host no longer does all of its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the host has failed: {0}\nthis is a bug in kubehook; the panic's own message is on stderr")]
pub struct HostFailure(TaskPanic);

impl From<TaskPanic> for HostFailure {
    fn from(panic: TaskPanic) -> Self {
        Self(panic)
    }
}

/// The state in which a single pass over the existing objects has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct OnceSummary {
    /// Every plugin, sorted by name.
    pub plugins: Vec<PluginStatus>,
    /// The number of policy reports that could not be written.
    pub unwritten_reports: u64,
}

/// A running host.
///
/// Dropping it without [`shut_down`](Self::shut_down) is like a crash: its tasks stop, and its Lease has to expire.
pub struct Host {
    pub(super) runtime: Runtime,
    pub(super) monitor: HostMonitor,
    pub(super) output: Output,
    pub(super) reports: Option<Reports>,
    pub(super) election: Option<RunningElection>,
    pub(super) inbound: Option<InboundServer>,
    pub(super) admission: Option<AdmissionServer>,
    pub(super) health: Option<HealthServer>,
    /// The task that saves the checkpoint.
    pub(super) saver: Option<AbortOnDropHandle<()>>,
    pub(super) _manifest_watch: Option<AbortOnDropHandle<()>>,
}

/// The task that takes requests for plugins. After `stop`, it finishes the requests that have begun.
pub(super) struct InboundServer {
    pub stop: CancellationToken,
    pub task: AbortOnDropHandle<()>,
}

/// The task that serves health checks, until the end of the shutdown.
pub(super) struct HealthServer {
    pub url: String,
    pub _task: AbortOnDropHandle<()>,
}

impl Host {
    /// The plugin runtime. To wait for it, use [`settled`](Self::settled), which also ends after a panic.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The informers that the plugins and the reports share.
    pub fn informers(&self) -> &Informers {
        &self.monitor.informers
    }

    /// The document that `/status` serves.
    pub fn status(&self) -> Status {
        Status::of(&self.monitor.snapshot())
    }

    #[cfg(test)]
    pub(crate) fn monitor(&self) -> &HostMonitor {
        &self.monitor
    }

    /// The URL of the health listener, with the port that it was given.
    pub fn health_url(&self) -> Option<&str> {
        self.health.as_ref().map(|health| health.url.as_str())
    }

    /// Starts, reloads and stops plugins until the host runs exactly these. It does not wait for them to load.
    pub fn set_plugins(&mut self, plugins: Vec<PluginFiles>) {
        self.runtime.set_plugins(plugins);
    }

    /// Reloads the plugins whenever `folder` changes, until the host fails. This needs tokio's multi-threaded runtime.
    pub async fn follow_plugins(&mut self, folder: PluginFolder) -> HostFailure {
        let supervisor = self.supervisor().clone();
        let (sender, mut scans) = mpsc::unbounded_channel();
        let watch = supervisor.spawn("the watch of the plugin folder", follow_plugin_folder(folder, sender));
        let _watch = AbortOnDropHandle::new(watch);
        loop {
            tokio::select! {
                biased;
                panic = supervisor.failed() => return panic.into(),
                Some(plugins) = scans.recv() => self.set_plugins(plugins),
            }
        }
    }

    /// Waits until the plugins have nothing left to do, as [`Runtime::settled`] defines it.
    pub async fn settled(&self) -> Result<(), HostFailure> {
        self.unless_failed(self.runtime.settled()).await
    }

    /// For a host that runs once: waits until the plugins have settled, and their output and reports are written.
    pub async fn finish_once(&self) -> Result<OnceSummary, HostFailure> {
        self.unless_failed(async {
            self.runtime.settled().await;
            self.output.flush().await;
            let unwritten_reports = match &self.reports {
                Some(reports) => reports.written().await,
                None => 0,
            };
            OnceSummary { plugins: self.runtime.status(), unwritten_reports }
        })
        .await
    }

    /// Fails if a background task has panicked.
    pub fn check_health(&self) -> Result<(), HostFailure> {
        check_health(self.supervisor())
    }

    /// Stops the host. It fails if a background task has panicked at any time, but takes every step even then.
    ///
    /// 1. The inbound listener stops accepting connections, and the plugins get no new calls.
    /// 2. The running calls end. With a Lease, they get a second for that.
    /// 3. The checkpoint is saved, which gets five seconds, and then the Lease is released.
    /// 4. The remaining calls end.
    /// 5. The last HTTP responses and the plugins' last output get five seconds each to be read.
    ///
    /// Beside those steps, a host with no Lease removes its webhooks, and then any host answers reviews for five seconds.
    pub async fn shut_down(mut self) -> Result<(), HostFailure> {
        let _health = self.health.take();
        let admission = OptionFuture::from(self.admission.take().map(AdmissionServer::shut_down));
        join(admission, self.stop_plugins()).await.1
    }

    async fn stop_plugins(self) -> Result<(), HostFailure> {
        let supervisor = self.supervisor().clone();
        if let Some(inbound) = &self.inbound {
            inbound.stop.cancel();
        }
        let mut calls_ended = pin!(wait_for_calls(self.runtime.shut_down(), &supervisor).fuse());
        match self.election {
            Some(_) => timeout(HAND_OVER_TIMEOUT, &mut calls_ended).await.unwrap_or_default(),
            None => calls_ended.as_mut().await,
        }
        if let Some(checkpoints) = &self.monitor.checkpoints {
            checkpoints.save_last().await;
        }
        if let Some(saver) = self.saver {
            saver.abort();
            saver.await.ok();
        }
        if let Some(election) = self.election {
            election.resign(&supervisor).await;
        }
        if !calls_ended.is_terminated() {
            calls_ended.await;
        }
        if let Some(inbound) = self.inbound {
            timeout(FLUSH_TIMEOUT, inbound.task).await.ok();
        }
        if timeout(FLUSH_TIMEOUT, self.output.flush()).await.is_err() {
            warn!("nobody reads stdout, so the last of the plugins' output is lost");
        }
        check_health(&supervisor)
    }

    fn supervisor(&self) -> &Supervisor {
        self.informers().supervisor()
    }

    async fn unless_failed<T>(&self, work: impl Future<Output = T>) -> Result<T, HostFailure> {
        tokio::select! {
            // A random order would make the harness's tests unrepeatable.
            biased;
            panic = self.supervisor().failed() => Err(panic.into()),
            // The work may have ended only because a task that it waited for is gone.
            value = work => self.check_health().map(|()| value),
        }
    }
}

fn check_health(supervisor: &Supervisor) -> Result<(), HostFailure> {
    supervisor.failure().map_or(Ok(()), |panic| Err(panic.into()))
}

/// Waits until the running calls have ended. Only a panic limits that wait.
async fn wait_for_calls(calls_ended: impl Future<Output = ()>, supervisor: &Supervisor) {
    let deadline = async {
        supervisor.failed().await;
        sleep(CALLS_TIMEOUT_AFTER_PANIC).await;
    };
    tokio::select! {
        biased;
        () = calls_ended => {}
        () = deadline => warn!("stopping without waiting longer for the running calls"),
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn shutdown_gives_up_on_a_call_only_after_a_panic() {
        let supervisor = Supervisor::default();
        let mut waiting = pin!(wait_for_calls(pending(), &supervisor));
        assert!(timeout(Duration::from_secs(3600), &mut waiting).await.is_err());
        supervisor.spawn("a dispatcher", async { panic!("on purpose") });
        assert!(timeout(2 * CALLS_TIMEOUT_AFTER_PANIC, waiting).await.is_ok());
    }
}
