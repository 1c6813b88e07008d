//! A `namespaceSelector`, when one watch is behind the other, the queue is long, or shards change.

use std::sync::Arc;

use futures::future::join_all;
use kubehook_cluster::{Kind, ObjectKey, Shard};
use serde_json::json;

use super::NONE;
use crate::checkpoint::MemoryStore;
use crate::dispatch::tests::fixture::{Fixture, Setup, World, advance, has_finalizer, settle};

fn selecting() -> Setup {
    Setup { namespace_selector: "!exempt", ..Setup::default() }
}

/// A cluster in which every namespace has a Namespace.
fn world() -> World {
    let world = World::new(Some(Arc::new(MemoryStore::default())));
    world.host(None).cluster.require_namespaces();
    world
}

impl Fixture {
    async fn set_exempt(&self, namespace: &str, is_exempt: bool) {
        let labels = if is_exempt { json!({"exempt": "yes"}) } else { json!({}) };
        let metadata = json!({"name": namespace, "labels": labels});
        self.cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).unwrap();
        settle().await;
    }

    /// Stores a ConfigMap although its Namespace does not exist, which is how it looks when one watch is behind.
    async fn put_unchecked(&self, namespace: &str, name: &str) {
        let metadata = json!({"namespace": namespace, "name": name});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": "1"}});
        self.cluster.apply(map).unwrap();
        settle().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_comes_before_its_namespace_is_delivered_with_that_even_after_a_restart() {
    for restarts in [false, true] {
        let mut host = world().run(&selecting(), None).await;
        host.put_unchecked("shop", "a").await;
        host.put_unchecked("lab", "b").await;
        advance(3).await;
        assert_eq!(host.finished(), NONE);
        if restarts {
            host.crash().await;
        }
        host.set_exempt("shop", false).await;
        host.set_exempt("lab", true).await;
        if restarts {
            host = host.world.run(&selecting(), None).await;
        }
        assert_eq!(host.finished(), ["add a 1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_comes_after_that_of_its_namespace_is_real_even_after_a_reload() {
    let mut host = world().run(&selecting(), None).await;
    host.set_exempt("shop", false).await;
    host.cluster.delete(&Kind::new("v1", "Namespace").unwrap(), &ObjectKey::new(None, "shop"));
    host.put_unchecked("shop", "a").await;
    host.load(Setup { only_data_changes: true, ..selecting() }).await.unwrap();
    host.delete("shop/a").await;
    assert_eq!(host.news(), ["add a 1", "delete a 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_relabel_overtakes_the_queue_so_nothing_is_finalized_after_it() {
    let host = world().run(&Setup { has_finalizer: true, ..selecting() }, None).await;
    for namespace in ["shop", "lab"] {
        host.set_exempt(namespace, false).await;
    }
    host.put("shop/a", 1).await;
    host.take_calls();
    host.pause();
    host.put("lab/slow", 1).await;
    host.delete("shop/a").await;
    host.set_exempt("shop", true).await;
    host.resume().await;
    advance(3).await;
    let of_a: Vec<_> = host.finished().into_iter().filter(|call| !call.contains("slow")).collect();
    assert_eq!(of_a, ["delete a 1 unsubscribed"]);
    assert!(has_finalizer(&host.get("shop/a").await.unwrap()));
    assert_eq!(host.stats.snapshot().unhandled, 1);

    host.set_exempt("shop", false).await;
    assert_eq!(host.news(), ["finalize a 1", "delete a 1"]);
    assert_eq!(host.stats.snapshot().unhandled, 0);
}

#[tokio::test(start_paused = true)]
async fn each_shard_follows_the_labels_of_its_own_namespaces() {
    let world = world();
    let setup = selecting();
    let hosts = join_all((0..3).map(|index| world.run(&setup, Shard::new(index, 3).ok()))).await;
    let names: Vec<_> = (0..9).map(|index| format!("team-{index}")).collect();
    for name in &names {
        hosts[0].set_exempt(name, true).await;
        hosts[0].put(&format!("{name}/{name}"), 1).await;
        assert_eq!(hosts[0].finished(), NONE);
        hosts[0].set_exempt(name, false).await;
        assert_eq!(hosts[0].finished(), [format!("add {name} 1")]);
        hosts[0].set_exempt(name, true).await;
        assert_eq!(hosts[0].finished(), [format!("delete {name} 1 unsubscribed")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_with_the_labels_as_they_are_then() {
    let host = world().run(&selecting(), None).await;
    host.set_exempt("shop", false).await;
    host.set_exempt("lab", true).await;
    host.put("lab/b", 1).await;
    host.stand_by().await;
    host.set_exempt("shop", true).await;
    host.put("shop/a", 1).await;
    host.set_exempt("lab", false).await;
    host.lead().await;
    advance(5).await;
    assert_eq!(host.finished(), ["add b 1"]);
}
