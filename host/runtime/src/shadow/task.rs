//! Loads a shadow, and has it repeat the calls from its feed.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use kubehook_capabilities::transcript::{Script, Step, Transcript};
use kubehook_capabilities::{Masker, SubscriptionSpec};
use kubehook_informer::Backoff;
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use super::compare::compare;
use super::status::{ShadowMonitor, ShadowState};
use crate::history::{FeedReceiver, Input, PastCall, feed};
use crate::load::{ConfigValues, LiveConfig, LoadError, PluginLoader, PreparedPlugin, Version};
use crate::replay::Replayer;
use crate::spec::{FetchError, PluginFiles, Settings};

/// A plugin's shadow. Dropping it ends the shadow.
pub struct Shadow {
    pub monitor: ShadowMonitor,
    _stop: DropGuard,
}

impl Shadow {
    /// Starts the shadow of the version from the load `load`. That version's calls wait for it from now on.
    pub fn start(files: PluginFiles, plugin: &Arc<PluginLoader>, load: u64) -> Self {
        let monitor = ShadowMonitor::default();
        let (sender, calls) = feed(load, Arc::clone(&monitor.skipped));
        plugin.history.set_feed(Some(sender));
        let stop = CancellationToken::new();
        let has_missed_synced = plugin.stats.snapshot().has_synced && is_from_load(&plugin.running.borrow(), load);
        let task = Task { plugin: Arc::clone(plugin), monitor: monitor.clone(), has_missed_synced };
        let run = stop.clone().run_until_cancelled_owned(async move {
            let run = AssertUnwindSafe(task.run(&files, load, calls)).catch_unwind().await;
            if let Err(error) = run.unwrap_or_else(|_| Err(LoadError("the host's code for it panicked".to_owned()))) {
                task.fail(error.to_string());
            }
        });
        // On a thread of the runtime, a shadow that computes would take time slices from the live plugins.
        let runtime = Handle::current();
        let run = Box::pin(run);
        if let Err(error) = std::thread::Builder::new().name("shadow".to_owned()).spawn(move || runtime.block_on(run)) {
            monitor.update(|status| status.state = ShadowState::Failed(format!("cannot start a thread: {error}")));
        }
        Self { monitor, _stop: stop.drop_guard() }
    }
}

struct Task {
    plugin: Arc<PluginLoader>,
    monitor: ShadowMonitor,
    /// Whether the live version had its `on-synced` before the shadow's feed began.
    has_missed_synced: bool,
}

/// A shadow that has loaded.
struct Loaded {
    replayer: Replayer,
    settings: Arc<Settings>,
    live_config: LiveConfig,
    config: ConfigValues,
    /// The keys whose values in the shadow's key-value store differ from the live version's.
    own_keys: Arc<BTreeSet<String>>,
    masker: Masker,
}

impl Task {
    async fn run(&self, files: &PluginFiles, load: u64, mut calls: FeedReceiver) -> Result<(), LoadError> {
        let settings = files.settings.clone().map_err(LoadError)?;
        if settings.limits.records == 0 {
            return Err(LoadError("it needs the live version's records, and `limits.records` is 0".to_owned()));
        }
        let is_live = |version: &Option<Arc<Version>>| is_from_load(version, load);
        let Ok(Some(live)) = self.plugin.running.clone().wait_for(is_live).await.map(|live| live.clone()) else {
            return Ok(());
        };
        let prepared = self.prepare(files).await?;
        self.monitor.update(|status| {
            status.module = Some(prepared.label());
            status.note = subscription_note(&live, &prepared.subscriptions);
        });
        let live_init = live.recorder.as_ref().map(|recorder| recorder.init.clone()).unwrap_or_default();
        drop(live);
        let mut shadow = self.load(&prepared, files, live_init).await?;
        info!("the shadow of plugin `{}` started: {}", files.name, prepared.label());
        self.monitor.update(|status| status.state = ShadowState::Running);
        while let Some(call) = calls.next().await {
            self.repeat(&mut shadow, call).await;
        }
        Ok(())
    }

    async fn prepare(&self, files: &PluginFiles) -> Result<PreparedPlugin, LoadError> {
        let PluginLoader { loader, logger, plugin_state, permissions, .. } = &*self.plugin;
        // A registry keeps one module in its cache for each name.
        let mut renamed = files.clone();
        renamed.name = format!("{}/shadow", files.name).into();
        let clock = loader.informers.clock();
        let mut failures = 0_u32;
        let module = loop {
            match loader.fetch_module(&renamed).await {
                Err(FetchError::Unavailable(reason)) => self.fail(reason),
                result => break result?,
            }
            failures = failures.saturating_add(1);
            clock.sleep(Backoff::REQUEST.delay(failures, clock)).await;
        };
        let plugin_state = Arc::new(plugin_state.beside(Arc::clone(&plugin_state.caches)));
        loader.prepare(files, &module, logger.silenced(), plugin_state, permissions.clone()).await
    }

    async fn load(
        &self,
        prepared: &PreparedPlugin,
        files: &PluginFiles,
        live_init: Transcript,
    ) -> Result<Loaded, LoadError> {
        let PluginLoader { loader, logger, plugin_state, state, .. } = &*self.plugin;
        prepared.check_grants(files)?;
        let settings = Arc::clone(&prepared.settings);
        let live_config = LiveConfig::open(&settings, &loader.informers, &loader.options)?;
        let config = live_config.read(&ConfigValues::default(), logger).map_err(LoadError)?;
        let mut replayer = Replayer::beside(&prepared.program(), config.init_arguments(&settings))?;
        replayer.state().restore(state.entries());
        replayer.init_answers = live_init.clone();
        replayer.start().await?;
        let init = std::mem::take(&mut replayer.init_transcript);
        let masker = plugin_state.masker(logger.clone());
        let mut shadow = Loaded { replayer, settings, live_config, config, own_keys: Arc::default(), masker };
        self.track_own_keys(&mut shadow, &live_init, &init);
        if self.has_missed_synced {
            let script = Script::new(Transcript::EMPTY, loader.informers.clock().date(), Arc::clone(&shadow.own_keys));
            let synced = shadow.replayer.call(&Input::Synced, 1, script).await;
            self.track_own_keys(&mut shadow, &Transcript::EMPTY, synced.transcript());
        }
        Ok(shadow)
    }

    async fn repeat(&self, shadow: &mut Loaded, mut call: PastCall) {
        if matches!(call.input, Input::Setup | Input::Review(..)) {
            self.follow_config(shadow);
        }
        if matches!(call.input, Input::Setup) {
            return;
        }
        let script = Script::new(call.outcome.transcript().clone(), call.date, Arc::clone(&shadow.own_keys));
        let outcome = shadow.replayer.call(&call.input, call.attempt, script).await;
        if !matches!(call.input, Input::Review(..)) {
            self.track_own_keys(shadow, call.outcome.transcript(), outcome.transcript());
        }

        let is_about_secret = call.input.object().is_some_and(|object| object.kind().is_secret());
        let mut comparison = compare(&call.outcome, &outcome, &shadow.masker, is_about_secret);
        comparison.exact &= !shadow.replayer.has_folders();
        let Some(first) = comparison.differences.first().map(|difference| difference.about.clone()) else {
            self.plugin.history.note_same(call.sequence, comparison.clone());
            self.monitor.count(&call, &comparison);
            return;
        };
        call.redact(&shadow.masker);
        call.comparison = Some(Box::new(comparison.clone()));
        self.plugin.history.add_compared(call.clone());
        let count = self.monitor.count(&call, &comparison);
        if count.is_power_of_two() {
            let plugin = &*self.plugin.logger.plugin;
            let object = call.input.subject_text();
            warn!(plugin, object, "its shadow differs in {first}; calls with a difference so far: {count}");
        }
    }

    fn follow_config(&self, shadow: &mut Loaded) {
        let read = shadow.live_config.read(&shadow.config, &self.plugin.logger);
        if let Some(config) = read.ok().filter(|config| *config != shadow.config) {
            shadow.replayer.reconfigure(config.init_arguments(&shadow.settings));
            shadow.config = config;
        }
    }

    /// Looks again at each key that either call has written.
    fn track_own_keys(&self, shadow: &mut Loaded, live: &Transcript, own: &Transcript) {
        let live_values: BTreeMap<_, _> = live.steps.iter().filter_map(Step::state_change).collect();
        let own_keys = own.steps.iter().filter_map(Step::state_change).map(|(key, _)| key);
        for key in own_keys.chain(live_values.keys().copied()) {
            let live_value = match live_values.get(key) {
                Some(value) => value.map(<[u8]>::to_vec),
                None => self.plugin.state.get(key),
            };
            let differs = shadow.replayer.state().get(key) != live_value;
            if differs != shadow.own_keys.contains(key) {
                let keys = Arc::make_mut(&mut shadow.own_keys);
                if differs {
                    keys.insert(key.to_owned())
                } else {
                    keys.remove(key)
                };
            }
        }
    }

    fn fail(&self, reason: String) {
        let reason = self.plugin.logger.sanitize(&reason);
        let state = ShadowState::Failed(reason.clone());
        if self.monitor.status().state != state {
            warn!("the shadow of plugin `{}` does not run: {reason}", self.plugin.logger.plugin);
            self.monitor.update(|status| status.state = state);
        }
    }
}

fn is_from_load(version: &Option<Arc<Version>>, load: u64) -> bool {
    version.as_ref().and_then(|version| version.recorder.as_ref()).is_some_and(|recorder| recorder.load == load)
}

fn subscription_note(live: &Version, own: &[SubscriptionSpec]) -> Option<String> {
    let live: Vec<_> = live.subscriptions.iter().map(|declared| &declared.spec).collect();
    let only_own = own.iter().filter(|spec| !live.contains(spec));
    let only_live = live.iter().copied().filter(|spec| !own.contains(spec));
    let names: BTreeSet<_> = only_own.chain(only_live).map(|spec| spec.name.as_str()).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty())
        .then(|| format!("it gets the live version's events and caches, and its own would differ in: {names}"))
}
