//! Makes the calls of a test's `call` steps, with no queue and no dispatcher.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_capabilities::PluginLogger;
use kubehook_capabilities::transcript::{Script, Transcript};
use kubehook_cluster::Resource;
use tokio::sync::watch;

use super::decode::StepDecoder;
use super::format::CallStep;
use super::observed::Observed;
use super::replayer::Replayer;
use crate::history::{Input, Outcome};
use crate::load::{ConfigValues, LiveConfig, LoadError, Loader, PreparedPlugin, Route, RouteOrigin};
use crate::spec::PluginFiles;

/// One plugin, which gets the calls of one test.
pub struct Replay {
    replayer: Replayer,
    decoder: StepDecoder,
}

impl Replay {
    /// Loads a plugin. A lookup that a step does not answer reads the loader's cluster.
    pub async fn open(loader: &Loader, files: &PluginFiles) -> Result<Self, LoadError> {
        let logger = PluginLogger::new(Arc::clone(&files.name), None);
        let (_, permissions) = watch::channel(Arc::new(files.permissions(&Default::default())));
        let module = loader.fetch_module(files).await?;
        let prepared = loader.prepare(files, &module, logger.clone(), Arc::default(), permissions).await?;
        prepared.check_grants(files)?;
        open_caches(loader, &prepared).await?;

        let mut settings = Arc::clone(&prepared.settings);
        Arc::make_mut(&mut settings).inbound = None;
        let live_config = LiveConfig::open(&settings, &loader.informers, &loader.options)?;
        for (_, informer) in live_config.informers() {
            informer.sync_or_error(None).await.map_err(|error| LoadError(error.to_string()))?;
        }
        let config = live_config.read(&ConfigValues::default(), &logger).map_err(LoadError)?;
        let replayer = Replayer::new(&prepared.program(), config.init_arguments(&settings), None);
        let resources = loader.informers.source().kinds().await.map_err(|error| LoadError(error.to_string()))?;
        Ok(Self::on(replayer, resources, loader.informers.clock().date()))
    }

    pub(crate) fn on(replayer: Replayer, resources: Vec<Resource>, date: SystemTime) -> Self {
        Self { replayer, decoder: StepDecoder::new(resources, date) }
    }

    /// Makes the step's call. The error says what is wrong with the step.
    pub async fn call(&mut self, step: &CallStep) -> Result<Observed, String> {
        self.run(step).await.map(|(input, outcome)| Observed::of(&input, &outcome))
    }

    pub(crate) async fn run(&mut self, step: &CallStep) -> Result<(Input, Outcome), String> {
        let call = self.decoder.decode(step)?;
        if let Some(answers) = call.init_answers {
            self.replayer.init_answers = answers;
        }
        let script = Script::new(call.answers, self.decoder.date, Arc::default());
        let outcome = Box::pin(self.replayer.call(&call.input, call.attempt, script)).await;
        Ok((call.input, outcome))
    }

    pub(crate) fn init_transcript(&self) -> &Transcript {
        &self.replayer.init_transcript
    }
}

/// Publishes a view for each declared subscription whose kind the cluster serves.
async fn open_caches(loader: &Loader, prepared: &PreparedPlugin) -> Result<(), LoadError> {
    let mut views = BTreeMap::new();
    let mut absent = BTreeSet::new();
    for spec in &prepared.subscriptions {
        let Ok(resource) = loader.informers.resolve(&spec.kind).await else {
            absent.insert(spec.name.clone());
            continue;
        };
        let route = Route::open(spec, &resource, RouteOrigin::Declared, prepared.authorizer(), &loader.informers)?;
        for informer in route.view.all_informers() {
            informer.sync_or_error(None).await.map_err(|error| LoadError(error.to_string()))?;
        }
        views.insert(Arc::clone(&route.name), Arc::clone(&route.view));
    }
    prepared.program().context.plugin_state.caches.publish(views, absent);
    Ok(())
}
