//! The report writer, on the in-memory cluster.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use kubehook_capabilities::{CacheView, Finding};
use kubehook_cluster::{Action, Clock, Kind, MemoryCluster, Object, Query, Source, Write, Writer};
use kubehook_informer::{Informer, Informers, Mode, Options, WorkQueue};
use serde_json::json;

use super::evaluation::{Evaluation, PolicyResult};
use super::reports::{ReportOptions, Reports};
use super::store::{FindingOwner, FindingsSink, FindingsStore};
use super::writer::ReportWriter;
use crate::leadership::Leadership;
use crate::spec::{Manifest, Settings};

/// One ConfigMap with one finding, whose policy never gets another event.
struct Fixture {
    cluster: MemoryCluster,
    object: Object,
    reports: Informer,
}

impl Fixture {
    async fn new(finalizers: &[&str]) -> Self {
        let clock = Clock::simulated(SystemTime::UNIX_EPOCH, 1);
        let cluster = MemoryCluster::new(clock.clone());
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "reports.openreports.io"},
            "spec": {
                "group": "openreports.io", "scope": "Namespaced", "versions": [{"name": "v1alpha1"}],
                "names": {"kind": "Report", "plural": "reports"},
            },
        });
        cluster.apply(definition).unwrap();
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "finalizers": finalizers}});
        let object = cluster.apply(object).unwrap();

        let informers = Informers::new(Arc::new(cluster.clone()), Options::default());
        let options = ReportOptions {
            name: "test".to_owned(),
            host: "here".to_owned(),
            namespace: Some("default".to_owned()),
            mode: Mode::Follow,
            leadership: Leadership::default(),
        };
        let reports = Reports::open(Arc::new(cluster.clone()), &informers, options).await.unwrap();
        let findings = Arc::new(FindingsStore::new(FindingsSink::Reports(Box::new(reports.clone()))));
        let queue: WorkQueue = WorkQueue::new(clock, Mode::Follow, 1);
        let owner = FindingOwner { policy: findings.new_policy(), subscription: queue.subscribe().id() };
        findings.set_view(owner, view_of(&object, &informers));
        informers.wait_for_sync().await;

        let results = vec![PolicyResult::of(Finding::plugin_failed("not yet"))];
        let evaluation = Evaluation { policy: "test".into(), object: object.clone(), results, is_dry_run: false };
        findings.update(owner, &object, |_| Some(evaluation));
        tokio::spawn(ReportWriter { reports, findings }.run(|| async {}.boxed()));

        let kind = Kind::new("openreports.io/v1alpha1", "Report").unwrap();
        let reports = informers.informer(Query::all(informers.resolve(&kind).await.unwrap()));
        let fixture = Self { cluster, object, reports };
        assert_eq!(fixture.reports_after_a_while().await.len(), 1);
        fixture
    }

    async fn reports_after_a_while(&self) -> Vec<Object> {
        tokio::time::sleep(Duration::from_secs(10)).await;
        self.reports.list()
    }

    async fn delete(&self, object: &Object) {
        let delete = Write::new(Arc::clone(object.resource()), object.key().clone(), Action::DELETE, "test");
        self.cluster.write(&delete).await.unwrap();
    }
}

fn view_of(object: &Object, informers: &Informers) -> Arc<CacheView> {
    let settings = Settings::parse("subscriptions: [{apiVersion: v1, kind: ConfigMap}]").unwrap();
    let spec = settings.subscriptions(&Manifest::parse(r#"{"name": "test"}"#).unwrap()).unwrap().remove(0);
    let informers = vec![informers.informer(Query::all(Arc::clone(object.resource())))];
    Arc::new(CacheView::new(spec, Arc::clone(object.resource()), informers, Arc::new(|_| true), false, None))
}

#[tokio::test(start_paused = true)]
async fn a_report_that_is_deleted_comes_back_even_while_its_object_is_terminating() {
    let fixture = Fixture::new(&["example.com/hold"]).await;
    fixture.delete(&fixture.object).await;
    fixture.delete(&fixture.reports.list()[0]).await;
    assert_eq!(fixture.reports_after_a_while().await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_report_is_written_for_an_object_that_has_left_the_cache() {
    let fixture = Fixture::new(&[]).await;
    // The in-memory cluster collects the report with its owner.
    fixture.delete(&fixture.object).await;
    let version = fixture.cluster.newest_version();
    assert_eq!(fixture.reports_after_a_while().await.len(), 0);
    assert_eq!(fixture.cluster.newest_version(), version);
}

#[tokio::test(start_paused = true)]
async fn no_report_is_written_while_its_object_is_deleted_in_the_foreground() {
    let fixture = Fixture::new(&["foregroundDeletion"]).await;
    fixture.delete(&fixture.object).await;
    fixture.delete(&fixture.reports.list()[0]).await;
    assert_eq!(fixture.reports_after_a_while().await.len(), 0);
}
