//! The host under test: the runtime of production, and how to tell that it has nothing left to do.

use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Finding;
use kubehook_cluster::{Object, PageRequest, SourceError};
use kubehook_informer::{Informer, Informers, Options};
use kubehook_runtime::{Evaluation, Output, PluginFiles, PolicyResult, Runtime, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Journal;
use crate::world::Stage;

const POLL: Duration = Duration::from_millis(10);

pub struct Host {
    pub runtime: Runtime,
    informers: Informers,
}

impl Host {
    pub fn start(
        sandbox: &Sandbox,
        stage: &Stage,
        informer_options: Options,
        options: RuntimeOptions,
        plugin: PluginFiles,
    ) -> Result<Self, String> {
        let informers = Informers::new(Arc::new(stage.clone()), informer_options);
        let runtime =
            Runtime::new(sandbox.clone(), Arc::new(stage.clone()), informers.clone(), Output::nowhere(), options);
        let mut runtime = runtime.map_err(|error| error.to_string())?;
        runtime.set_plugins(vec![plugin]);
        Ok(Self { runtime, informers })
    }

    /// An API server cannot say how far a watch should be, so each cache is compared with a new list.
    pub async fn settle_on_cluster(&self, journal: &Journal) -> Result<(), SourceError> {
        loop {
            self.runtime.settled().await;
            let (calls, informers) = (journal.calls(), self.informers.running());
            let mut is_current = true;
            for informer in informers.iter().filter(|informer| informer.last_error().is_none()) {
                is_current = is_current && self.is_current(informer).await?;
            }
            self.runtime.settled().await;
            if is_current
                && calls == journal.calls()
                && self.informers.running().iter().all(|now| informers.contains(now))
            {
                return Ok(());
            }
            sleep(POLL).await;
        }
    }

    async fn is_current(&self, informer: &Informer) -> Result<bool, SourceError> {
        let (mut listed, mut after) = (Vec::new(), None);
        loop {
            let request = PageRequest { limit: 500, after: after.as_deref() };
            let page = self.informers.source().list(informer.query(), request).await?;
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

    /// Has the watches expire, and waits out the backoff until each informer has listed again.
    pub async fn relist(&self, stage: &Stage) {
        let before: Vec<_> =
            self.informers.running().into_iter().map(|informer| (informer.stats().lists, informer)).collect();
        stage.restore_watches();
        let is_back = |(lists, informer): &(u64, Informer)| {
            *lists == 0 || informer.stats().lists > *lists && informer.last_error().is_none()
        };
        while !before.iter().all(is_back) {
            sleep(POLL).await;
        }
    }

    pub fn findings(&self) -> Vec<Value> {
        let record = |verdict: &Evaluation, ruling: &PolicyResult| {
            let Finding { rule, severity, message, category, .. } = &ruling.finding;
            let mut record = json!({
                "rule": rule, "object": verdict.object.to_string(), "result": ruling.result(), "severity": severity,
                "message": message, "category": category, "waiver": ruling.waiver.as_ref().map(|waiver| waiver.reason()),
            });
            record.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
            record
        };
        let verdicts = self.runtime.evaluations();
        verdicts.iter().flat_map(|verdict| verdict.results.iter().map(|ruling| record(verdict, ruling))).collect()
    }

    pub fn metrics(&self) -> Vec<Value> {
        let samples = self.runtime.status().into_iter().flat_map(|plugin| plugin.metrics);
        samples.map(|sample| json!({"name": sample.name, "labels": sample.labels, "value": sample.value})).collect()
    }
}
