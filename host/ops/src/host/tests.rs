//! Whole hosts on an in-memory cluster. They have no plugins, so they need no WASM.

use std::io::{self, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use kubehook_cluster::subresource::SubresourceRead;
use kubehook_cluster::{
    Clock, Kind, MemoryCluster, Object, ObjectKey, Page, PageRequest, Projection, Query, Resource, Source, SourceError,
    WatchStream, Write, Writer,
};
use kubehook_sandbox::Sandbox;
use serde_json::Value;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::{Host, HostBuilder, StartError};
use crate::election::{LeaseOptions, LeaseTimes};

const SECOND: Duration = Duration::from_secs(1);
const LEASE_DURATION: Duration = Duration::from_secs(15);

/// An in-memory cluster that can be told to panic once.
#[derive(Clone)]
struct PanickingCluster {
    memory: MemoryCluster,
    next_get_panics: Arc<AtomicBool>,
    next_list_panics: Arc<AtomicBool>,
}

impl PanickingCluster {
    fn new() -> Self {
        Self {
            memory: MemoryCluster::new(Clock::system()),
            next_get_panics: Arc::default(),
            next_list_panics: Arc::default(),
        }
    }

    fn builder(&self) -> HostBuilder {
        Host::builder(Arc::new(self.clone()), Sandbox::new(None).unwrap())
    }

    /// Starts a host with leader election, and gives it time for its first attempt.
    async fn candidate(&self) -> Host {
        let host = self.builder().lease(Some(lease())).start().await.unwrap();
        sleep(SECOND).await;
        host
    }

    /// The `holderIdentity` of the Lease, or `None` if there is no Lease.
    async fn lease_holder(&self) -> Option<String> {
        let leases = built_in("coordination.k8s.io/v1", "Lease");
        let lease = self.memory.get(&leases, &lease().key, &Projection::default()).await.unwrap()?;
        Some(lease.parse::<Value>().unwrap()["spec"]["holderIdentity"].as_str().unwrap().to_owned())
    }
}

#[async_trait]
impl Source for PanickingCluster {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.memory.resolve(kind).await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        assert!(!self.next_list_panics.swap(false, SeqCst), "on purpose");
        self.memory.list(query, page).await
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        self.memory.watch(query, version, duration).await
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        assert!(!self.next_get_panics.swap(false, SeqCst), "on purpose");
        self.memory.get(resource, key, projection).await
    }
}

#[async_trait]
impl Writer for PanickingCluster {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        self.memory.write(write).await
    }

    async fn submit(&self, write: &Write) -> Result<serde_json::Value, SourceError> {
        self.memory.submit(write).await
    }

    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
        self.memory.read_subresource(read).await
    }

    fn impersonating(&self, _: &str) -> Arc<dyn Writer> {
        Arc::new(self.clone())
    }
}

fn built_in(api_version: &str, kind: &str) -> Arc<Resource> {
    Arc::new(Resource::built_in(&Kind::new(api_version, kind).unwrap()).unwrap())
}

fn lease() -> LeaseOptions {
    let times = LeaseTimes::new(LEASE_DURATION, 10 * SECOND, 2 * SECOND).unwrap();
    LeaseOptions { key: ObjectKey::new(Some("default"), "kubehook"), times, shard: None }
}

fn is_leader(host: &Host) -> bool {
    host.status().lease.unwrap().leader
}

#[track_caller]
fn assert_names_task(error: impl ToString, task: &str) {
    let error = error.to_string();
    assert!(error.starts_with(&format!("the host has failed: {task} panicked\n")), "{error}");
}

/// The status code and the body that the health listener answers with.
async fn http_get(host: &Host, path: &'static str) -> (u16, String) {
    let address = host.health_url().unwrap().trim_start_matches("http://").to_owned();
    let exchange = move || {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        io::read_to_string(stream).unwrap()
    };
    let response = spawn_blocking(exchange).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

#[tokio::test(start_paused = true)]
async fn one_host_leads_and_the_standby_takes_over_at_once_after_a_shutdown() {
    let cluster = PanickingCluster::new();
    let first = cluster.candidate().await;
    let second = cluster.candidate().await;
    sleep(4 * LEASE_DURATION).await;
    assert!(is_leader(&first) && !is_leader(&second));
    assert!(first.status().ready && second.status().ready);

    first.shut_down().await.unwrap();
    sleep(SECOND / 10).await;
    assert!(is_leader(&second));
    assert_eq!(cluster.lease_holder().await, Some(second.status().lease.unwrap().identity));
}

#[tokio::test(start_paused = true)]
async fn the_lease_of_a_dropped_host_has_to_expire() {
    let cluster = PanickingCluster::new();
    let first = cluster.candidate().await;
    let second = cluster.candidate().await;
    drop(first);
    sleep(LEASE_DURATION / 2).await;
    assert!(!is_leader(&second));
    sleep(LEASE_DURATION).await;
    assert!(is_leader(&second));
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_shuts_down_leaves_the_lease_alone() {
    let cluster = PanickingCluster::new();
    let leader = cluster.candidate().await;
    cluster.candidate().await.shut_down().await.unwrap();
    assert_eq!(cluster.lease_holder().await, Some(leader.status().lease.unwrap().identity));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_cannot_listen_never_requests_the_lease() {
    let cluster = PanickingCluster::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let started = cluster.builder().lease(Some(lease())).health_listener(Some(address)).start().await;
    assert!(matches!(started, Err(StartError::Listen(_))));
    sleep(LEASE_DURATION).await;
    assert_eq!(cluster.lease_holder().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_panics_ends_every_wait_and_the_shutdown_still_releases_the_lease() {
    let cluster = PanickingCluster::new();
    let host = cluster.candidate().await;
    cluster.next_list_panics.store(true, SeqCst);
    let _pods = host.informers().informer(Query::all(built_in("v1", "Pod")));

    assert_names_task(timeout(SECOND, host.settled()).await.unwrap().unwrap_err(), "the watch of pods");
    assert_names_task(timeout(SECOND, host.finish_once()).await.unwrap().unwrap_err(), "the watch of pods");
    assert_names_task(host.shut_down().await.unwrap_err(), "the watch of pods");
    assert_eq!(cluster.lease_holder().await.unwrap(), "");
}

#[tokio::test(start_paused = true)]
async fn the_lease_is_released_even_if_the_election_itself_has_panicked() {
    let cluster = PanickingCluster::new();
    let host = cluster.candidate().await;
    assert!(is_leader(&host));
    cluster.next_get_panics.store(true, SeqCst);
    sleep(3 * SECOND).await;

    assert_names_task(host.shut_down().await.unwrap_err(), "the leader election");
    assert_eq!(cluster.lease_holder().await.unwrap(), "");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_standbys_watch_of_the_lease_fails_the_host() {
    let cluster = PanickingCluster::new();
    let _leader = cluster.candidate().await;
    cluster.next_list_panics.store(true, SeqCst);
    let standby = cluster.candidate().await;
    sleep(LEASE_DURATION).await;
    assert_names_task(standby.check_health().unwrap_err(), "the leader election");
}

#[tokio::test(start_paused = true)]
async fn a_panic_while_the_reports_are_listed_ends_the_start() {
    let cluster = PanickingCluster::new();
    for (kind, plural, namespaced) in [("Report", "reports", true), ("ClusterReport", "clusterreports", false)] {
        let kind = Kind::new("openreports.io/v1alpha1", kind).unwrap();
        cluster.memory.serve(Resource { kind, plural: plural.to_owned(), namespaced });
    }
    cluster.next_list_panics.store(true, SeqCst);
    let started = timeout(
        SECOND,
        cluster
            .builder()
            .reports(Some(crate::ReportsOptions { name: "kubehook".to_owned(), identity: String::new() }))
            .start(),
    )
    .await
    .unwrap();
    let error = started.err().unwrap().to_string();
    assert!(error.starts_with("the host has failed: the watch of reports.openreports.io"), "{error}");
}

#[tokio::test]
async fn after_a_panic_both_health_checks_fail_and_name_the_task() {
    let host = PanickingCluster::new().builder().health_listener(Some("127.0.0.1:0".to_owned())).start().await.unwrap();
    for path in ["/healthz", "/readyz"] {
        assert_eq!(http_get(&host, path).await, (200, "ok\n".to_owned()));
    }
    host.informers().supervisor().spawn("a dispatcher", async { panic!("on purpose") }).await.unwrap();
    for path in ["/healthz", "/readyz"] {
        assert_eq!(http_get(&host, path).await, (503, "a dispatcher panicked\n".to_owned()));
    }
    assert!(!host.status().ready);
    assert!(http_get(&host, "/metrics").await.1.contains("\nkubehook_ready 0"));
}
