//! When cached objects are compressed, and that readers cannot tell.

use kubehook_informer::cluster::Object;
use kubehook_informer::{Change, EventFilter, Informer, Mode, Outcome, WorkItem, WorkQueue};
use serde_json::json;

use crate::rig::{Rig, config_maps, settle};

/// A ConfigMap of a little over 4 KB. Its `managedFields` make the cache keep a copy of its own.
fn put(rig: &Rig, number: usize, value: &str) -> Object {
    let metadata = json!({"name": format!("c{number:03}"), "labels": {"value": value}, "managedFields": []});
    let data = json!({"text": format!("{:02}é", number % 100).repeat(1000)});
    rig.cluster().apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).unwrap()
}

fn compressed(informer: &Informer) -> Vec<bool> {
    informer.list().iter().map(|object| object.as_cached().compressed_length().is_some()).collect()
}

async fn synced(rig: &Rig, objects: usize) -> Informer {
    (0..objects).for_each(|number| drop(put(rig, number, "first")));
    let informer = rig.informer();
    informer.wait_for_sync().await;
    informer
}

#[tokio::test(start_paused = true)]
async fn caches_within_the_budget_stay_plain_however_often_they_change() {
    let rig = Rig::with_plain_bytes(2 << 20);
    let informer = synced(&rig, 300).await;
    for change in 0..2000 {
        put(&rig, change % 3, &change.to_string());
        settle().await;
    }
    assert!(!compressed(&informer).contains(&true));
}

#[tokio::test(start_paused = true)]
async fn past_the_budget_all_but_the_newest_objects_are_compressed() {
    let rig = Rig::with_plain_bytes(20_000);
    let informer = synced(&rig, 60).await;
    let listed = compressed(&informer);
    assert!(!listed[10..50].contains(&false) && !listed[57..].contains(&true), "{listed:?}");

    put(&rig, 20, "second");
    settle().await;
    assert!(!compressed(&informer)[20]);
    (30..40).for_each(|number| drop(put(&rig, number, "second")));
    settle().await;
    assert!(compressed(&informer)[20]);
}

#[tokio::test(start_paused = true)]
async fn handlers_filters_and_indexes_get_the_same_bytes_from_a_compressed_cache() {
    let mut runs = Vec::new();
    for plain_bytes in [0, usize::MAX] {
        let rig = Rig::with_plain_bytes(plain_bytes);
        let informer = synced(&rig, 30).await;
        assert_eq!(compressed(&informer).contains(&true), plain_bytes == 0);
        informer.add_index("value", |object| vec![object.label("value").unwrap().into_owned()]).unwrap();
        let queue = WorkQueue::<()>::new(rig.clock.clone(), Mode::Follow, 100);
        let mut subscription = queue.subscribe();
        let changes = vec!["/metadata/labels".parse().unwrap()];
        subscription.follow(vec![informer.clone()], EventFilter { changes, ..EventFilter::default() });
        (10..20).for_each(|number| drop(put(&rig, number, "second")));
        rig.delete("c025");
        settle().await;

        let mut seen = Vec::new();
        while !queue.is_idle() {
            let delivery = queue.next().await;
            let WorkItem::Event { event, .. } = delivery.item else { unreachable!() };
            if let Change::Update { old } = &event.change {
                seen.push(old.json().to_owned());
            }
            seen.push(event.object.json().to_owned());
            queue.finish(delivery.call, Outcome::Done);
        }
        assert_eq!(seen.len(), 30 + 2 * 10 + 1);
        assert_eq!(["first", "second"].map(|value| informer.index_size("value", value)), [19, 10]);
        runs.push(seen);
    }
    assert!(runs[0] == runs[1]);
}

#[tokio::test(start_paused = true)]
async fn informers_share_the_budget_and_one_that_ends_gives_its_part_back() {
    let rig = Rig::with_plain_bytes(2 << 20);
    let first = synced(&rig, 400).await;
    let update_all = async |value| {
        (0..400).for_each(|number| drop(put(&rig, number, value)));
        settle().await;
    };
    let second = rig.informers.informer(config_maps("value"));
    second.wait_for_sync().await;
    update_all("second").await;
    assert!(compressed(&first).contains(&true) && compressed(&second).contains(&true));

    drop(second);
    settle().await;
    update_all("third").await;
    assert!(!compressed(&first).contains(&true));
}
