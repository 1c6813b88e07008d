//! A plugin, by default `puppet`, in the runtime as a library, on a virtual clock.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use kubehook_capabilities::TraceEvent;
use kubehook_cluster::{
    Clock, Kind, MemoryCluster, Object, ObjectKey, Page, PageRequest, Projection, Query, Resource, Source, SourceError,
    WatchStream,
};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{LoadState, Output, PluginFolder, Runtime, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use kubehook_tests::{DEADLINE, Workspace, in_repository};
use parking_lot::Mutex;
use serde_json::Value;

/// The Friday before Europe's clocks go forward.
const START: &str = "2026-03-27T00:00:00Z";

pub struct Simulation {
    pub cluster: MemoryCluster,
    pub runtime: Runtime,
    pub workspace: Workspace,
    plugin: &'static str,
    clock: Clock,
    lines: Arc<Mutex<Vec<Value>>>,
    log: Arc<Mutex<String>>,
}

impl Simulation {
    pub fn new() -> Self {
        Self::of("puppet")
    }

    pub fn of(plugin: &'static str) -> Self {
        Self::reading(plugin, |cluster| Arc::new(cluster))
    }

    /// Its caches stay as they were listed.
    pub fn with_silent_watches() -> Self {
        Self::reading("puppet", |cluster| Arc::new(SilentWatches(cluster)))
    }

    fn reading(plugin: &'static str, source: fn(MemoryCluster) -> Arc<dyn Source>) -> Self {
        let mut informer_options = Options::default();
        informer_options.clock = Clock::simulated(humantime::parse_rfc3339(START).unwrap(), 1);
        let clock = informer_options.clock.clone();
        let cluster = MemoryCluster::new(clock.clone());
        let (lines, log) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::<Mutex<String>>::default());
        let (mut options, heard) = (RuntimeOptions::default(), (Arc::clone(&lines), Arc::clone(&log)));
        options.observer = Some(Arc::new(move |event| match event {
            TraceEvent::Printed(text) => {
                heard.0.lock().extend(serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap));
            }
            TraceEvent::Logged(_, message) | TraceEvent::Failed { message, .. } => {
                *heard.1.lock() += &format!("{message}\n")
            }
            _ => {}
        }));
        let runtime = Runtime::new(
            Sandbox::new(Some(&in_repository("target/test-servers/cache"))).unwrap(),
            Arc::new(cluster.clone()),
            Informers::new(source(cluster.clone()), informer_options),
            Output::new(std::io::sink()).unwrap(),
            options,
        );
        Self { cluster, runtime: runtime.unwrap(), clock, workspace: Workspace::with(plugin, ""), plugin, lines, log }
    }

    /// Saves the settings, and waits for nothing.
    pub fn start_load(&mut self, settings: &str) {
        self.workspace.save(&format!("plugins/{}.yaml", self.plugin), settings);
        self.runtime.set_plugins(PluginFolder::open(&self.workspace.path("plugins")).unwrap().scan().unwrap());
    }

    /// Starts or reloads the plugin, and returns its calls.
    pub async fn load(&mut self, settings: &str) -> Vec<Value> {
        self.start_load(settings);
        let calls = self.calls().await;
        assert_eq!(self.runtime.status()[0].load, LoadState::Running);
        calls
    }

    pub fn put(&self, object: &str) {
        self.cluster.apply(super::yaml(object)).unwrap();
    }

    pub async fn sleep(&self, duration: &str) {
        self.clock.sleep(humantime::parse_duration(duration).unwrap()).await;
    }

    /// Lets time pass, and returns the calls.
    pub async fn wait(&self, duration: &str) -> Vec<Value> {
        self.sleep(duration).await;
        self.calls().await
    }

    /// The calls since this was last asked, once there is nothing left to do.
    pub async fn calls(&self) -> Vec<Value> {
        tokio::time::timeout(DEADLINE, self.runtime.settled()).await.expect("the plugin never came to rest");
        std::mem::take(&mut self.lines.lock())
    }

    pub fn log(&self) -> String {
        self.log.lock().clone()
    }
}

struct SilentWatches(MemoryCluster);

#[async_trait]
impl Source for SilentWatches {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.0.resolve(kind).await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        self.0.list(query, page).await
    }

    async fn watch(&self, _: &Query, _: &str, _: Duration) -> Result<WatchStream, SourceError> {
        Ok(futures::stream::pending().boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.0.get(resource, key, projection).await
    }
}
