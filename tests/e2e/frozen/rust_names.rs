//! The host's public Rust names, used as the first release's docs and examples show them.
//!
//! A change that this file does not compile with breaks users' programs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kubehook_harness::{Harness, Loader, Report, Sandbox, assert_passes};
use kubehook_informer::cluster::{
    ApiServer, Clock, ConnectOptions, Kind, MemoryCluster, Object, ObjectKey, Query, Resource, Source,
};
use kubehook_informer::{
    Change, Event, Followed, HandlerOptions, Informer, Informers, Options, Outcome, Registration, WaitError,
    WaitOptions, absent, present,
};
use kubehook_tests::{Cluster, config_map};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::frozen;

async fn config_maps(source: Arc<dyn Source>) -> (Informers, Arc<Resource>) {
    let informers = Informers::new(source, Options::default());
    let resource = informers.resolve(&Kind::new("v1", "ConfigMap").unwrap()).await.unwrap();
    (informers, resource)
}

fn describe(event: &Event) -> String {
    let detail = match &event.change {
        Change::Add { initial } => initial.to_string(),
        Change::Update { old } => old.key().to_string(),
        Change::Delete { final_state_unknown } => final_state_unknown.to_string(),
        Change::Resync { cause } => cause.as_str().to_owned(),
    };
    format!("{} {} {detail} {}", event.change.kind().as_str(), event.object.key(), event.merged)
}

#[tokio::test(start_paused = true)]
async fn handlers_caches_and_indexes() {
    let cluster = MemoryCluster::new(Clock::system());
    cluster.apply(config_map("a", 1)).unwrap();
    let (informers, resource) = config_maps(Arc::new(cluster)).await;
    let informer: Informer = informers.informer(Query::all(resource));
    informer
        .add_index("namespace", |object| object.key().namespace().map(str::to_owned).into_iter().collect())
        .unwrap();
    informer.sync_or_error(None).await.unwrap();

    let (sender, mut calls) = mpsc::unbounded_channel();
    let options = HandlerOptions::default().resync(Duration::from_secs(60));
    let registration: Registration = informer.add_handler(options, move |event| {
        sender.send(describe(&event)).unwrap();
        async { Outcome::Done }
    });
    assert!(registration.wait_for_sync().await);
    assert_eq!(calls.recv().await.unwrap(), "add default/a true false");
    assert_eq!(calls.recv().await.unwrap(), "resync default/a periodic false");
    registration.remove();
    assert_eq!(calls.recv().await, None);
    assert_ne!(Outcome::Retry, Outcome::Permanent);

    let cached: Object = informer.get(Some("default"), "a").unwrap();
    assert_eq!(cached.key(), &ObjectKey::new(Some("default"), "a"));
    assert_eq!(informer.list().len(), 1);
    assert_eq!(informer.by_index("namespace", "default").unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn waits_and_streams() {
    let cluster = MemoryCluster::new(Clock::system());
    cluster.apply(config_map("a", 1)).unwrap();
    let (informers, resource) = config_maps(Arc::new(cluster)).await;
    let informer = informers.informer(Query::all(Arc::clone(&resource)));
    let options = || WaitOptions::default().timeout(Duration::from_secs(30)).cancel_on(CancellationToken::new());

    let key = ObjectKey::new(Some("default"), "a");
    let found: Option<Value> = informers.await_object(resource, &key, options(), present).await.unwrap();
    assert!(found.is_some());
    let waited: Result<Vec<Value>, WaitError<Vec<Value>, Infallible>> = informer.await_list(options(), absent).await;
    assert!(matches!(waited, Err(WaitError::TimedOut { last_seen: Some(objects), .. }) if objects.len() == 1));

    let Followed { object, deleted } = informer.follow::<Value>().next().await.unwrap();
    assert_eq!(object["metadata"]["name"], "a");
    assert!(!deleted);
    assert_eq!(describe(&informer.events().next().await.unwrap()), "add default/a true false");
}

#[test]
fn a_real_server() {
    let kubeconfig = Some(Cluster::shared().kubeconfig("admin"));
    let resource = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = ApiServer::connect(&ConnectOptions { kubeconfig, ..ConnectOptions::default() }).await.unwrap();
        config_maps(Arc::new(server)).await.1
    });
    assert_eq!(resource.plural, "configmaps");
}

#[test]
fn the_harness() {
    let test_file = frozen("plugins/event-log.test.yaml");
    assert_passes(&test_file);
    let suite = Loader::default().filter("each event").load(&[test_file]).unwrap();
    let report: Report = Harness::new(Sandbox::new(None).unwrap()).run(&suite, |_| ()).unwrap();
    assert!(report.has_passed(), "{report}");
}
