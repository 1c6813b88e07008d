use std::time::{Duration, SystemTime};

use futures::StreamExt;
use kubehook_cluster::manifests::Manifests;
use kubehook_cluster::{Clock, Invalid, MemoryCluster, Query, Reason, Source, WatchEvent};
use serde_json::{Value, json};

use crate::resource;

fn cluster() -> MemoryCluster {
    MemoryCluster::new(Clock::simulated(SystemTime::UNIX_EPOCH, 0))
}

fn load(cluster: &MemoryCluster, yaml: &str) -> Result<Vec<String>, Invalid> {
    let mut manifests = Manifests::default();
    manifests.read_bytes("f.yaml", yaml.as_bytes())?;
    cluster.replace_all(manifests.objects)
}

async fn changes(cluster: &MemoryCluster, query: &Query, version: &str) -> Vec<String> {
    let events = cluster.watch(query, version, Duration::from_secs(1)).await.unwrap().map(Result::unwrap);
    events
        .filter(|event| std::future::ready(!matches!(event, WatchEvent::Bookmark(_))))
        .map(|event| format!("{event:?}"))
        .collect()
        .await
}

#[tokio::test(start_paused = true)]
async fn an_object_gets_what_an_api_server_would_give_it() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"x": "eA=="}, "stringData": {"y": "é"}});
    let expected = json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": {"x": "eA==", "y": "w6k="}, "metadata": {
        "name": "a", "namespace": "default", "resourceVersion": "1",
        "uid": "00000000-0000-4000-8000-000000000001", "creationTimestamp": "1970-01-01T00:00:00Z",
    }});
    let cluster = cluster();
    for _ in 0..2 {
        assert_eq!(cluster.apply(secret.clone()).unwrap().parse::<Value>().unwrap(), expected);
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
    let namespace = cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}})).unwrap();
    assert_eq!(namespace.label("kubernetes.io/metadata.name").as_deref(), Some("n"));
}

#[tokio::test(start_paused = true)]
async fn a_watch_sees_an_object_enter_and_leave_its_selector_and_expires_with_the_history() {
    let cluster = cluster();
    for app in ["db", "web", "db"] {
        cluster
            .apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"app": app}}}))
            .unwrap();
    }
    let query = Query { labels: "app=web".parse().unwrap(), ..Query::all(resource("Pod")) };
    assert_eq!(changes(&cluster, &query, "0").await, ["Applied(Pod/default/a@2)", "Deleted(Pod/default/a@3)"]);

    cluster.compact();
    let first = cluster.watch(&query, "2", Duration::from_secs(1)).await.unwrap().next().await;
    assert_eq!(first.unwrap().unwrap_err().reason, Reason::Expired);
}

#[tokio::test(start_paused = true)]
async fn reloading_files_changes_only_what_differs_and_nothing_after_an_error() {
    let pod = |metadata: &str| format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}}}\n");
    let cluster = cluster();
    load(
        &cluster,
        &(pod("name: a, labels: {x: '1', z: '2'}") + &pod("name: b, uid: one") + &pod("generateName: job-")),
    )
    .unwrap();
    assert!(load(&cluster, &(pod("name: c") + &pod("name: 7"))).is_err());
    let again = pod("name: a")
        + &pod("labels: {z: '2', x: '1'}, name: a")
        + &pod("name: b, uid: two")
        + &pod("generateName: job-");
    assert_eq!(load(&cluster, &again).unwrap(), ["f.yaml:4: Pod default/a replaces the one at f.yaml:2"]);
    assert_eq!(
        changes(&cluster, &Query::all(resource("Pod")), "3").await,
        ["Deleted(Pod/default/b@4)", "Applied(Pod/default/b@5)"]
    );
}

#[tokio::test]
async fn a_small_file_that_expands_without_end_is_refused() {
    let levels: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    assert!(load(&cluster(), &format!("a0: &a0 [x]\n{levels}")).is_err());
    assert!(load(&cluster(), &"[".repeat(100_000)).is_err());
}
