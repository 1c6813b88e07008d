//! How much of each object is remembered.

use serde_json::json;

use super::saved;
use crate::dispatch::tests::fixture::{Fixture, Setup, advance};

/// Adds ConfigMaps with 100,000 random letters each, which compress to about 75 kB.
async fn put_large(host: &Fixture, count: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..count {
        let noise: String = (0..100_000).map(|_| random.alphanumeric()).collect();
        let data = json!({"value": "1", "noise": noise});
        let metadata = json!({"name": format!("large-{index}")});
        host.cluster
            .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
            .unwrap();
    }
    advance(60).await;
}

/// Deletes the large ConfigMaps while no host runs, and returns how many of their deletes are whole.
async fn whole_deletes(mut host: Fixture, setup: &Setup, count: usize) -> usize {
    host.shut_down().await;
    host.take_calls();
    for index in 0..count {
        host.delete(&format!("large-{index}")).await;
    }
    host.cluster.compact();
    let deletes = host.world.run(setup, None).await.news();
    assert_eq!(deletes.len(), count);
    deletes.iter().filter(|delete| delete.ends_with(" 1")).count()
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_an_object_is_remembered_by_its_identity_and_still_gets_its_delete() {
    let setup = Setup { body_limit: "1Mi", ..Setup::default() };
    let (host, _) = saved(&setup).await;
    put_large(&host, 40).await;
    assert!(host.plugin_status().bytes < 2 << 20);
    let whole = whole_deletes(host, &setup, 40).await;
    assert!((10..=14).contains(&whole), "{whole}");
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_the_store_has_no_room_for_is_lowered() {
    let setup = Setup { body_limit: "100Mi", ..Setup::default() };
    let (host, _) = saved(&setup).await;
    put_large(&host, 450).await;
    assert_eq!(host.checkpoint_status().errors, 0);
    let whole = whole_deletes(host, &setup, 450).await;
    assert!((100..210).contains(&whole), "{whole}");
}

#[tokio::test(start_paused = true)]
async fn an_update_from_an_identity_passes_any_filter_on_fields() {
    let setup = Setup { body_limit: "0", only_data_changes: true, ..Setup::default() };
    let (mut host, _) = saved(&setup).await;
    host.shut_down().await;
    host.put("a", 2).await;
    assert_eq!(host.world.run(&setup, None).await.news(), ["update a ?>2"]);
}

#[tokio::test(start_paused = true)]
async fn a_host_with_nothing_to_do_writes_nothing() {
    let (_host, store) = saved(&Setup::default()).await;
    advance(60).await;
    let written = store.written_bytes();
    advance(24 * 60 * 60).await;
    assert_eq!(store.written_bytes(), written);
}
