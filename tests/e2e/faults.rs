//! The real API server, while the network, the server, etcd and the host's own process fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use kubehook_cluster::{
    ApiServer, ConnectOptions, Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Resource, Source,
    SourceError, WatchStream,
};
use kubehook_informer::{Informers, Options};
use kubehook_tests::{Cluster, DEADLINE, Host, Link, Namespace, Probe, Proxy, Workspace, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{brief, namespace};

/// `event-log` on a new namespace with these ConfigMaps, behind a proxy.
struct Scene {
    namespace: Namespace,
    proxy: Proxy,
    host: Host,
    _workspace: Workspace,
}

impl Scene {
    fn new(cluster: &Cluster, names: &[&str]) -> Self {
        let (namespace, proxy, workspace) =
            (cluster.api().namespace("faults"), Proxy::to(cluster.port()), Workspace::with("event-log", ""));
        names.iter().for_each(|name| drop(namespace.put(name, 0)));
        let host = workspace.start_on(
            &cluster.kubeconfig_via(proxy.port(), "admin"),
            &format!("run plugins -n {namespace} --watch-silence 4s {}", Probe::FLAG),
        );
        // Once this arrives, the watch is open.
        host.logged("started");
        namespace.put("first", 0);
        host.line(json!({"name": "first"}));
        host.take_lines();
        Self { namespace, proxy, host, _workspace: workspace }
    }

    fn while_cut_off(&self, change: impl FnOnce()) {
        self.proxy.set(Link::Refusing);
        self.host.logged("is down, and will be retried");
        change();
        self.proxy.set(Link::Up);
    }

    /// The events since the start. `zz` sorts last, so it comes last in a relist too.
    fn events(&self) -> Vec<String> {
        self.namespace.put("zz", 0);
        self.host.line(json!({"name": "zz"}));
        let mut events = brief(&self.host.lines(), "event name finalStateUnknown");
        events.pop();
        events
    }
}

fn changes_of_every_kind(namespace: &Namespace) {
    namespace.put("changed", 1);
    namespace.put("changed", 2);
    namespace.delete("deleted");
    namespace.delete("recreated");
    namespace.put("recreated", 0);
}

const NAMES: [&str; 4] = ["changed", "deleted", "recreated", "same"];
const EACH_CHANGE: [&str; 5] =
    ["update changed", "update changed", "delete deleted false", "delete recreated false", "add recreated"];
const THE_DIFFERENCE: [&str; 4] = ["delete deleted true", "update changed", "delete recreated true", "add recreated"];

#[test]
fn after_a_cut_the_watch_resumes_with_each_change() {
    let scene = Scene::new(Cluster::shared(), &NAMES);
    scene.while_cut_off(|| changes_of_every_kind(&scene.namespace));
    assert_eq!(scene.events(), EACH_CHANGE);
    scene.host.logged("is back");
}

#[test]
fn a_connection_that_goes_silent_is_noticed_and_the_watch_resumes() {
    let scene = Scene::new(Cluster::shared(), &NAMES);
    scene.proxy.set(Link::Stalled);
    changes_of_every_kind(&scene.namespace);
    scene.host.logged("the API server sent nothing for 4s");
    let probe = Probe::of(&scene.host);
    assert!(probe.metric("kubehook_informer_stalls_total") >= Some(1.0));
    assert!(probe.metric("kubehook_informer_since_contact_seconds") >= Some(4.0));
    scene.proxy.set(Link::Up);
    assert_eq!(scene.events(), EACH_CHANGE);
}

#[test]
fn a_host_that_was_frozen_catches_up() {
    let scene = Scene::new(Cluster::shared(), &NAMES);
    let ended_watches = || {
        Cluster::shared().requests(&scene.namespace.name).iter().filter(|request| request.starts_with("end")).count()
    };
    let before = ended_watches();
    scene.host.signal(Signal::STOP);
    scene.namespace.put("changed", 1);
    scene.proxy.cut();
    eventually("the server has closed the watch", || (ended_watches() > before).then_some(()));
    changes_of_every_kind(&scene.namespace);
    scene.host.signal(Signal::CONT);
    assert_eq!(scene.events(), EACH_CHANGE);
}

#[test]
fn after_a_restart_of_the_api_server_a_relist_finds_the_difference() {
    let mut cluster = Cluster::start();
    let scene = Scene::new(&cluster, &NAMES);
    scene.while_cut_off(|| {
        changes_of_every_kind(&scene.namespace);
        cluster.restart_api_server();
    });
    assert_eq!(scene.events(), THE_DIFFERENCE);
}

#[test]
fn after_an_etcd_restore_the_plugin_is_taken_back_too() {
    let mut cluster = Cluster::start();
    let scene = Scene::new(&cluster, &["changed", "deleted", "same"]);
    cluster.back_up();
    // Enough that the restored server's own writes do not pass this version.
    (1..=300).for_each(|value| drop(scene.namespace.put("changed", value)));
    scene.namespace.delete("deleted");
    scene.namespace.put("new", 0);
    scene.host.line(json!({"name": "new"}));
    scene.host.take_lines();

    cluster.restore();
    scene.host.logged("the cluster went back from version");
    assert_eq!(scene.events(), ["delete new true", "update changed", "add deleted"]);
}

/// Without its watch cache the API server reads from etcd, where a compaction bites at once.
const NO_WATCH_CACHE: &str = "--watch-cache=false";

#[test]
fn after_a_compaction_a_relist_finds_the_difference() {
    let cluster = Cluster::start_with(NO_WATCH_CACHE);
    let scene = Scene::new(&cluster, &NAMES);
    scene.while_cut_off(|| {
        changes_of_every_kind(&scene.namespace);
        cluster.compact();
    });
    assert_eq!(scene.events(), THE_DIFFERENCE);
}

/// Deletes an object and compacts etcd before the first list's second page.
struct Meddler {
    server: ApiServer,
    cluster: Arc<(Cluster, Namespace)>,
    later_pages: AtomicUsize,
    expired: AtomicUsize,
}

#[async_trait::async_trait]
impl Source for Meddler {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.server.resolve(kind).await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        if page.after.is_some() && self.later_pages.fetch_add(1, SeqCst) == 0 {
            let cluster = Arc::clone(&self.cluster);
            tokio::task::spawn_blocking(move || (cluster.1.delete("a"), cluster.0.compact())).await.unwrap();
        }
        let result = self.server.list(query, page).await;
        self.expired.fetch_add(result.as_ref().is_err_and(|error| error.message.contains("410")).into(), SeqCst);
        result
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        self.server.watch(query, version, duration).await
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.server.get(resource, key, projection).await
    }
}

#[test]
fn a_continue_token_that_expires_starts_the_list_again() {
    let cluster = Cluster::start_with(NO_WATCH_CACHE);
    let (namespace, kubeconfig) = (cluster.api().namespace("pages"), Some(cluster.kubeconfig("admin")));
    ["a", "b", "c", "d", "e"].iter().for_each(|name| drop(namespace.put(name, 0)));
    let (name, cluster) = (namespace.name.clone(), Arc::new((cluster, namespace)));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = ApiServer::connect(&ConnectOptions { kubeconfig, context: None }).await.unwrap();
        let meddler =
            Arc::new(Meddler { server, cluster: Arc::clone(&cluster), later_pages: 0.into(), expired: 0.into() });
        let mut options = Options::default();
        options.page_size = 2;
        let informers = Informers::new(meddler.clone(), options);
        let resource = informers.resolve(&Kind::new("v1", "ConfigMap").unwrap()).await.unwrap();
        let informer = informers.informer(Query { namespace: Some(name), ..Query::all(resource) });
        tokio::time::timeout(DEADLINE, informer.wait_for_sync()).await.unwrap();
        assert_eq!(informer.list().iter().map(|object| object.key().name()).collect::<String>(), "bcde");
        assert_eq!(meddler.expired.load(SeqCst), 1);
    });
}

#[test]
fn a_forbidden_list_is_named_and_starts_once_rbac_is_mended() {
    let (cluster, namespace) = (Cluster::shared(), namespace("rbac"));
    let allow = |resource: &str, verbs: &str| {
        cluster.kubectl(
            &format!("create role {resource}-{verbs} -n {namespace} --resource {resource} --verb {verbs}"),
            "",
        );
        cluster.kubectl(
            &format!("create rolebinding {resource}-{verbs} -n {namespace} --role {resource}-{verbs} --user limited"),
            "",
        );
    };
    allow("serviceaccounts", "list,watch");
    namespace.put("map", 0);
    namespace.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "account"}}));
    let workspace = Workspace::with("event-log", "");
    workspace
        .save("plugins/other.yaml", "module: event-log.wasm\nsubscriptions: [{apiVersion: v1, kind: ServiceAccount}]");
    workspace.save("plugins/event-log.yaml", "config: {}");
    let host = workspace.start_on(&cluster.kubeconfig("limited"), &format!("run plugins -n {namespace}"));
    host.logged(r#"plugin `event-log` is waiting: subscription `configmaps` cannot sync: the API server answered 403: configmaps is forbidden: User "limited" cannot list resource "configmaps""#);
    host.logged("`kubehook rbac PLUGINS` prints the roles that the host needs");
    host.line(json!({"name": "account"}));

    allow("configmaps", "list");
    host.line(json!({"name": "map"}));
    host.logged(r#"cannot watch resource "configmaps""#);
    namespace.put("map", 1);
    allow("configmaps", "watch");
    host.line(json!({"event": "update"}));
}

#[test]
fn a_kind_can_be_removed_and_installed_again_while_it_is_watched() {
    let (api, namespace) = (Cluster::shared().api(), namespace("reinstall"));
    let widget =
        |name: &str| json!({"apiVersion": "reinstall.example.com/v1", "kind": "Widget", "metadata": {"name": name}});
    let workspace =
        Workspace::with("event-log", "subscriptions: [{apiVersion: reinstall.example.com/v1, kind: Widget}]");
    let host = workspace.start_in(&namespace);
    host.logged("is waiting: subscription `widgets` cannot sync: the cluster has no kind Widget");
    api.install_widgets("reinstall.example.com");
    namespace.apply(&widget("old"));
    host.line(json!({"event": "add"}));

    api.send(
        "DELETE",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.reinstall.example.com",
        &Value::Null,
    );
    host.logged("answered 404");
    api.install_widgets("reinstall.example.com");
    namespace.apply(&widget("new"));
    assert_eq!(brief(&host.lines_like(json!({}), 3), "event name"), ["add old", "delete old", "add new"]);
}

#[test]
fn an_aggregated_api_that_is_down_affects_no_other_kind() {
    let cluster = Cluster::start();
    let (api, namespace) = (cluster.api(), cluster.api().namespace("aggregated"));
    let spec = json!({"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": {"namespace": "default", "name": "absent"}});
    api.send(
        "POST",
        "/apis/apiregistration.k8s.io/v1/apiservices",
        &json!({"metadata": {"name": "v1.down.example.com"}, "spec": spec}),
    );
    namespace.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "lease"}}));
    let workspace = Workspace::with("event-log", "subscriptions: [{apiVersion: coordination.k8s.io/v1, kind: Lease}]");
    workspace.add("scripted", "subscriptions: [{apiVersion: down.example.com/v1, kind: Thing}]");
    eventually("the API is known to be down", || {
        api.try_send("GET", "/apis/down.example.com/v1", &Value::Null)
            .err()
            .filter(|error| !error.to_string().contains("404"))
    });

    let host = workspace.start_on(&cluster.kubeconfig("admin"), &format!("run plugins -n {namespace}"));
    host.logged("plugin `scripted` is waiting: subscription `things` cannot sync: the API server answered 503");
    host.line(json!({"name": "lease"}));
}

#[test]
fn a_large_or_deep_object_is_delivered_like_any_other() {
    let (cluster, namespace) = (Cluster::shared(), namespace("deep"));
    cluster.api().install_widgets("deep.example.com");
    let create = |name: &str, spec: &str| {
        let widget = format!(
            r#"{{"apiVersion":"deep.example.com/v1","kind":"Widget","metadata":{{"name":"{name}"}},"spec":{spec}}}"#
        );
        cluster.kubectl(&format!("create --raw {} -f -", namespace.path("deep.example.com/v1", "Widget")), widget);
    };
    let (deep, large) =
        (format!("{}1{}", "[".repeat(2000), "]".repeat(2000)), format!("\"{}\"", "x".repeat(1_400_000)));
    create("a-deep", &deep);
    let workspace = Workspace::with(
        "event-log",
        "subscriptions: [{apiVersion: deep.example.com/v1, kind: Widget}]\nconfig: {object: true}",
    );
    let host = workspace.start_in(&namespace);
    host.logged("started");
    for (name, spec) in [("b-deep", deep.as_str()), ("c-large", &large), ("d-plain", "1")] {
        create(name, spec);
    }
    host.line(json!({"name": "d-plain"}));
    let stdout = host.stop().stdout;
    assert_eq!((stdout.matches(&deep).count(), stdout.matches(&large).count()), (2, 1));
}
