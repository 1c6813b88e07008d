//! A running dispatcher, its cluster, and the controls of a test.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_capabilities::grants::{Authorizer, Permissions};
use kubehook_capabilities::{Failure, KeyValueStore, PluginLogger};
use kubehook_cluster::{Action, Clock, Kind, MemoryCluster, Object, ObjectKey, Resource, Shard, Source, Write, Writer};
use kubehook_informer::{DEFAULT_QUEUE_LIMIT, EventKind, Informers, Mode, Options};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::fake::{Behaviour, FakePool, Instances, LoggedCall, Script};
use crate::checkpoint::{CheckpointStore, Checkpoints};
use crate::dispatch::dispatcher::{Dispatcher, DispatcherParts};
use crate::findings::{FindingsSink, FindingsStore, InitialEvaluation};
use crate::inbound::InboundEndpoint;
use crate::leadership::LeadershipSender;
use crate::load::{
    Candidate, ConfigValues, DeclaredSubscription, Handover, LiveConfig, LiveWaiver, LoadState, Reply, Route,
    RouteOrigin, Version,
};
use crate::options::RuntimeOptions;
use crate::output::Output;
use crate::spec::{Manifest, Settings};
use crate::stats::StatsRecorder;
use crate::task::PluginQueue;

pub const FINALIZER: &str = "fake.kubehook.io/maps";
/// The label that [`Setup::has_selector`] selects by.
pub const SELECTED_LABEL: &str = "selected";
/// The label that every version's waiver selects by.
pub const WAIVED_LABEL: &str = "waived";
const TERM: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// What varies between the versions of the fake plugin. Each has one subscription, to ConfigMaps.
#[derive(Clone, Debug)]
pub struct Setup {
    pub events: Vec<EventKind>,
    /// Sets `changes: [/data]`.
    pub only_data_changes: bool,
    pub has_selector: bool,
    pub has_finalizer: bool,
    pub is_policy: bool,
    pub queue_limit: usize,
    pub concurrency: usize,
    /// Sets `reconcile`, if the events allow it.
    pub reconcile: bool,
    /// With none, the subscription has every namespace.
    pub namespaces: Vec<&'static str>,
    pub namespace_selector: &'static str,
    pub has_durable_state: bool,
    /// `limits.checkpoint`.
    pub body_limit: &'static str,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            events: EventKind::ALL.into(),
            only_data_changes: false,
            has_selector: false,
            has_finalizer: false,
            is_policy: false,
            queue_limit: DEFAULT_QUEUE_LIMIT,
            concurrency: 1,
            reconcile: false,
            namespaces: Vec::new(),
            namespace_selector: "",
            has_durable_state: false,
            body_limit: "8Mi",
        }
    }
}

impl Setup {
    pub fn wants(&self, kind: EventKind) -> bool {
        let follows_changes = self.is_policy && kind == EventKind::Update && self.events.contains(&EventKind::Add);
        follows_changes || self.events.contains(&kind)
    }

    pub fn is_reconciler(&self) -> bool {
        self.reconcile && self.events.contains(&EventKind::Add) && self.events.contains(&EventKind::Update)
    }

    pub fn selects(&self, object: &Object) -> bool {
        !self.has_selector || object.label(SELECTED_LABEL).is_some()
    }

    fn settings(&self) -> Settings {
        let mut settings = json!({
            "subscriptions": [{
                "apiVersion": "v1", "kind": "ConfigMap", "name": "maps",
                "events": Vec::from_iter(self.events.iter().map(|kind| kind.as_str())),
                "changes": Vec::from_iter(self.only_data_changes.then_some("/data")),
                "labelSelector": if self.has_selector { SELECTED_LABEL } else { "" },
                "namespaceSelector": self.namespace_selector,
                "finalizer": self.has_finalizer,
                "reconcile": self.is_reconciler(),
            }],
            "allow": {"kubernetes": [{"apiVersion": "v1", "kind": "ConfigMap", "verbs": ["patch"]}]},
            "waivers": [{"labelSelector": WAIVED_LABEL, "reason": "a test"}],
            "limits": {"queue": self.queue_limit, "checkpoint": self.body_limit},
        });
        if !self.namespaces.is_empty() {
            settings["subscriptions"][0]["namespaces"] = json!(self.namespaces);
        }
        Settings::parse(&settings.to_string()).unwrap()
    }
}

/// What outlives a host.
#[derive(Clone)]
pub struct World {
    clock: Clock,
    cluster: MemoryCluster,
    script: Arc<Mutex<Script>>,
    pub store: Option<Arc<dyn CheckpointStore>>,
}

impl World {
    pub fn new(store: Option<Arc<dyn CheckpointStore>>) -> Self {
        let clock = Clock::simulated(SystemTime::UNIX_EPOCH, 1);
        Self { cluster: MemoryCluster::new(clock.clone()), clock, script: Arc::default(), store }
    }

    /// Starts a host that leads, and has no version yet.
    pub fn host(&self, shard: Option<Shard>) -> Fixture {
        Fixture::start(self.clone(), shard)
    }

    /// Starts a host, and waits until it has read its checkpoint and the cluster's history.
    pub async fn run(&self, setup: &Setup, shard: Option<Shard>) -> Fixture {
        let mut fixture = self.host(shard);
        fixture.load(setup.clone()).await.unwrap();
        advance(3).await;
        fixture
    }
}

pub struct Fixture {
    pub world: World,
    pub checkpoints: Option<Checkpoints>,
    pub state: KeyValueStore,
    shard: Option<Shard>,
    dispatcher: Option<AbortOnDropHandle<()>>,
    saver: Option<AbortOnDropHandle<()>>,
    pub cluster: MemoryCluster,
    pub informers: Informers,
    pub script: Arc<Mutex<Script>>,
    pub queue: PluginQueue,
    pub stats: StatsRecorder,
    pub findings: Arc<FindingsStore>,
    pub version: watch::Receiver<Option<Arc<Version>>>,
    pub stop: CancellationToken,
    /// The setup of each revision that has been offered.
    pub setups: Vec<Setup>,
    leadership: LeadershipSender,
    permissions: watch::Sender<Arc<Permissions>>,
    handovers: mpsc::UnboundedSender<(Handover<FakePool>, Reply)>,
    config_maps: Arc<Resource>,
}

impl Fixture {
    /// A dispatcher that leads, and has no version yet.
    pub fn new() -> Self {
        World::new(None).host(None)
    }

    fn start(world: World, shard: Option<Shard>) -> Self {
        let World { clock, cluster, script, store } = world.clone();
        let mut informer_options = Options::default();
        informer_options.clock = clock.clone();
        informer_options.silence = TERM;
        // The models then run on compressed caches.
        informer_options.plain_bytes = 0;
        let informers = Informers::new(Arc::new(cluster.clone()), informer_options);
        let leadership = LeadershipSender::default();
        leadership.grant(Instant::now() + TERM);
        let queue = PluginQueue::new(clock.clone(), Mode::Follow, DEFAULT_QUEUE_LIMIT);
        let stats = StatsRecorder::new(clock.clone());
        let findings = Arc::new(FindingsStore::new(FindingsSink::Caller));
        let state = KeyValueStore::default();
        let checkpoints = store.map(|store| Checkpoints::new(store, shard, informers.clone(), leadership.leadership()));

        let dispatcher = Dispatcher::new(DispatcherParts {
            options: &RuntimeOptions { leadership: leadership.leadership(), ..RuntimeOptions::default() },
            informers: &informers,
            cluster: Arc::new(cluster.clone()),
            findings: Arc::clone(&findings),
            output: Output::discard().writer(),
            checkpoints: checkpoints.clone(),
            logger: PluginLogger::new("fake".into(), None),
            queue: queue.clone(),
            endpoint: InboundEndpoint::new(queue.clone(), clock),
            stats: stats.clone(),
            state: state.clone(),
            plugin_state: Arc::default(),
            initial_evaluation: InitialEvaluation::new("test".into(), FindingsSink::Caller, leadership.leadership()),
        });
        let version = dispatcher.version();
        let (handovers, received) = mpsc::unbounded_channel();
        let grants = Setup::default().settings().allow;
        let permissions = watch::Sender::new(Arc::new(Permissions { grants, dry_run: false, is_paused: false }));
        let stop = CancellationToken::new();
        let run = dispatcher.run(received, permissions.subscribe(), stop.clone());

        Self {
            dispatcher: Some(AbortOnDropHandle::new(informers.supervisor().spawn("the dispatcher", run))),
            saver: checkpoints.as_ref().map(|checkpoints| checkpoints.start(Output::discard())),
            world,
            checkpoints,
            state,
            shard,
            cluster,
            informers,
            script,
            queue,
            stats,
            findings,
            version,
            stop,
            setups: Vec::new(),
            leadership,
            permissions,
            handovers,
            config_maps: Arc::new(Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap()),
        }
    }

    pub async fn running(setup: Setup) -> Self {
        let mut fixture = Self::new();
        fixture.load(setup).await.unwrap();
        fixture
    }

    /// Offers a new version, and waits for the dispatcher's answer. A paused plugin ends as few calls as that takes.
    pub async fn load(&mut self, setup: Setup) -> Result<(), Failure> {
        let version = self.new_version(&setup).await;
        let pool = FakePool {
            script: Arc::clone(&self.script),
            cluster: self.cluster.clone(),
            revision: self.setups.len(),
            concurrency: setup.concurrency,
            instances: Mutex::new(Instances::ONE),
        };
        self.setups.push(setup);
        let candidate = Candidate { version, pool, config: ConfigValues::default(), init: None };
        let state = watch::Sender::new(LoadState::Waiting(String::new()));
        let (reply, mut rejected) = Reply::new(state, CancellationToken::new());
        assert!(self.handovers.send((Handover::Version(Box::new(candidate)), reply)).is_ok());
        let result = loop {
            tokio::select! {
                biased;
                answer = &mut rejected => break answer.map_or(Ok(()), Err),
                () = sleep(Duration::from_millis(150)) => self.end_one_call(),
            }
        };
        settle().await;
        result
    }

    async fn new_version(&self, setup: &Setup) -> Arc<Version> {
        let settings = Arc::new(setup.settings());
        let authorizer = Authorizer {
            own: Arc::new(Permissions { grants: settings.allow.clone(), dry_run: false, is_paused: false }),
            newest: self.permissions.subscribe(),
            namespace: None,
            shard: self.shard,
            settings_path: "fake.yaml".into(),
            host_secrets: None,
            delivered: None,
        };
        let spec = settings.subscriptions(&Manifest::parse(r#"{"name": "fake"}"#).unwrap()).unwrap().remove(0);
        let route = Route::open(&spec, &self.config_maps, RouteOrigin::Declared, &authorizer, &self.informers).unwrap();
        self.informers.wait_for_sync().await;
        Arc::new(Version {
            label: "fake".to_owned(),
            digest: self.setups.len().to_string(),
            module_version: None,
            waivers: LiveWaiver::open_all(&settings.waivers, &self.informers, None).unwrap(),
            live_config: LiveConfig::open(&settings, &self.informers, &RuntimeOptions::default()).unwrap(),
            settings,
            authorizer,
            subscriptions: vec![DeclaredSubscription { spec, route: Ok(route) }],
            is_policy: setup.is_policy,
            has_durable_state: setup.has_durable_state,
            concurrency: setup.concurrency,
            writer: Arc::new(self.cluster.clone()),
            is_idle: false,
            recorder: None,
            program: None,
        })
    }

    /// Ends the host as SIGTERM does. The fixture can still change the cluster.
    pub async fn shut_down(&mut self) {
        self.checkpoints.iter().for_each(Checkpoints::announce_stop);
        self.stop.cancel();
        if let Some(mut dispatcher) = self.dispatcher.take() {
            while timeout(Duration::from_millis(150), &mut dispatcher).await.is_err() {
                self.end_one_call();
            }
        }
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.save_last().await;
        }
        self.crash().await;
    }

    /// Ends the host as SIGKILL does. The fixture can still change the cluster.
    pub async fn crash(&mut self) {
        self.saver = None;
        self.dispatcher = None;
        settle().await;
    }

    pub async fn set_dry_run(&self, dry_run: bool) {
        let grants = self.permissions.borrow().grants.clone();
        self.permissions.send_replace(Arc::new(Permissions { grants, dry_run, is_paused: false }));
        settle().await;
    }

    pub async fn stand_by(&self) {
        self.leadership.revoke();
        settle().await;
    }

    pub async fn lead(&self) {
        self.leadership.grant(Instant::now() + TERM);
        settle().await;
    }

    pub fn behave(&self, name: &str, behaviour: Behaviour) {
        self.script.lock().behaviours.insert(name.to_owned(), behaviour);
    }

    /// From now on a call ends only when the test lets it, so the queue fills.
    pub fn pause(&self) {
        self.script.lock().gate.get_or_insert_with(|| Arc::new(Semaphore::new(0)));
    }

    pub fn is_paused(&self) -> bool {
        self.script.lock().gate.is_some()
    }

    pub fn end_one_call(&self) {
        if let Some(gate) = &self.script.lock().gate {
            gate.add_permits(1);
        }
    }

    pub async fn resume(&self) {
        if let Some(gate) = self.script.lock().gate.take() {
            gate.close();
        }
        settle().await;
    }

    /// Takes the calls that have ended.
    pub fn take_calls(&self) -> Vec<LoggedCall> {
        assert_eq!(self.informers.supervisor().failure(), None);
        std::mem::take(&mut self.script.lock().calls)
    }

    /// Takes the calls that have ended, each as a short description.
    pub fn calls(&self) -> Vec<String> {
        self.take_calls().iter().map(LoggedCall::describe).collect()
    }

    pub async fn get(&self, name: &str) -> Option<Object> {
        self.cluster.get(&self.config_maps, &key(name), &Default::default()).await.unwrap()
    }

    /// Sets the value of a ConfigMap. A new one has the selected label.
    pub async fn put(&self, name: &str, value: u32) {
        let data = json!({"value": value.to_string()});
        match self.get(name).await {
            Some(_) => self.patch(name, json!({"data": data})).await,
            None => {
                self.write(name, Action::Create(json!({"metadata": {"labels": {SELECTED_LABEL: "yes"}}, "data": data})))
                    .await
            }
        }
    }

    pub async fn set_label(&self, name: &str, label: &str, is_set: bool) {
        self.patch(name, json!({"metadata": {"labels": {label: is_set.then_some("yes")}}})).await;
    }

    pub async fn patch(&self, name: &str, patch: Value) {
        self.write(name, Action::Merge(patch)).await;
    }

    pub async fn delete(&self, name: &str) {
        self.write(name, Action::DELETE).await;
    }

    async fn write(&self, name: &str, action: Action) {
        self.cluster.write(&Write::new(Arc::clone(&self.config_maps), key(name), action, "test")).await.unwrap();
        settle().await;
    }
}

/// `NAME` or `NAMESPACE/NAME`.
fn key(name: &str) -> ObjectKey {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    ObjectKey::new(Some(namespace), name)
}

pub fn has_finalizer(object: &Object) -> bool {
    object.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// Lets every task run until it waits. Paused time moves only then, and this is less than the shortest backoff.
pub async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

pub async fn advance(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}
