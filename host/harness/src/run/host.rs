//! The host under test: the same [`Host`] as in production, and how to tell that it has nothing left to do.

use std::time::Duration;

use kubehook_cluster::{Object, PageRequest, SourceError};
use kubehook_informer::Informer;
use kubehook_ops::{Host, HostBuilder, HostFailure};
use kubehook_runtime::{Evaluation, PluginFiles, PolicyResult, Runtime, finding_value};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::fixture::RecordingCluster;
use crate::journal::Journal;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct TestHost {
    host: Host,
    /// Aborts the test when one of the host's tasks panics, whatever the current step is waiting for.
    _panic_watch: AbortOnDropHandle<()>,
}

impl TestHost {
    pub async fn start(builder: HostBuilder, journal: Journal) -> Result<Self, String> {
        let host = builder.start().await.map_err(|error| error.to_string())?;
        let supervisor = host.informers().supervisor().clone();
        let panic_watch = tokio::spawn(async move {
            let failure = HostFailure::from(supervisor.failed().await);
            journal.abort(failure.to_string());
        });
        Ok(Self { host, _panic_watch: AbortOnDropHandle::new(panic_watch) })
    }

    pub fn runtime(&self) -> &Runtime {
        self.host.runtime()
    }

    pub fn reload(&mut self, plugin: PluginFiles) {
        self.host.set_plugins(vec![plugin]);
    }

    /// Fails if one of the host's tasks has panicked.
    pub fn check_health(&self) -> Result<(), String> {
        self.host.check_health().map_err(|failure| failure.to_string())
    }

    /// Stops the host, once its running call has ended.
    pub async fn shut_down(self) -> Result<(), String> {
        self.host.shut_down().await.map_err(|failure| failure.to_string())
    }

    /// Waits until the plugin has handled every change to an in-memory cluster.
    pub async fn settle(&self) -> Result<(), String> {
        self.host.settled().await.map_err(|failure| failure.to_string())
    }

    /// Waits until the plugin has handled every change to a real cluster.
    ///
    /// An API server cannot say how far a watch should have got, so each cache is compared with a new list.
    pub async fn settle_on_cluster(&self, journal: &Journal) -> Result<(), String> {
        loop {
            self.settle().await?;
            let calls = journal.calls();
            let informers = self.host.informers().running();
            let mut is_current = true;
            for informer in informers.iter().filter(|informer| informer.last_error().is_none()) {
                is_current = is_current && self.is_current(informer).await.map_err(|error| error.message)?;
            }
            self.settle().await?;
            if is_current
                && calls == journal.calls()
                && self.host.informers().running().iter().all(|now| informers.contains(now))
            {
                return Ok(());
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn is_current(&self, informer: &Informer) -> Result<bool, SourceError> {
        let mut listed = Vec::new();
        let mut after = None;
        loop {
            let request = PageRequest { limit: 500, after: after.as_deref() };
            let page = self.host.informers().source().list(informer.query(), request).await?;
            listed.extend(page.objects);
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        let is_cached = |live: &Object| {
            informer.get(live.key().namespace(), live.key().name()).is_some_and(|cached| cached.is_same_version(live))
        };
        Ok(informer.list().len() == listed.len() && listed.iter().all(is_cached))
    }

    /// Expires the dropped watches, and waits out the backoff until each informer has listed again.
    pub async fn relist(&self, recording: &RecordingCluster) {
        let before: Vec<_> =
            self.host.informers().running().into_iter().map(|informer| (informer.stats().lists, informer)).collect();
        recording.restore_watches();
        let has_relisted = |(lists, informer): &(u64, Informer)| {
            *lists == 0 || informer.stats().lists > *lists && informer.last_error().is_none()
        };
        while !before.iter().all(has_relisted) {
            sleep(POLL_INTERVAL).await;
        }
    }

    pub fn findings(&self) -> Vec<Value> {
        let record = |evaluation: &Evaluation, result: &PolicyResult| {
            let mut record = finding_value(&result.finding);
            record["object"] = evaluation.object.to_string().into();
            record["result"] = json!(result.result());
            result.waiver.iter().for_each(|waiver| record["waiver"] = waiver.reason().into());
            record
        };
        let evaluations = self.runtime().evaluations();
        evaluations
            .iter()
            .flat_map(|evaluation| evaluation.results.iter().map(|result| record(evaluation, result)))
            .collect()
    }

    pub fn metrics(&self) -> Vec<Value> {
        let samples = self.runtime().status().into_iter().flat_map(|plugin| plugin.metrics);
        samples.map(|sample| json!({"name": sample.name, "labels": sample.labels, "value": sample.value})).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;

    use kubehook_cluster::{Clock, MemoryCluster};
    use kubehook_sandbox::Sandbox;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_panic_in_the_host_fails_a_step_that_would_wait_for_ever() {
        let journal = Journal::new(7, Duration::MAX);
        let builder = Host::builder(Arc::new(MemoryCluster::new(Clock::system())), Sandbox::new(None).unwrap());
        let host = TestHost::start(builder, journal.clone()).await.unwrap();
        host.host.informers().supervisor().spawn("a dispatcher", async { panic!("on purpose") });

        let failure = journal.unless_aborted(pending()).await.unwrap_err();
        assert_eq!(failure.line, 7);
        assert!(failure.problem.starts_with("the host has failed: a dispatcher panicked\n"), "{failure:?}");
        assert_eq!(host.settle().await, Err(failure.problem.clone()));
        assert_eq!(host.shut_down().await, Err(failure.problem));
    }
}
