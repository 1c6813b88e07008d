//! How long an index lives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kubehook_informer::cluster::Object;
use kubehook_informer::{IndexError, Informer};

use crate::rig::{Rig, settle};

/// Returns an index function that counts its calls in `calls`.
fn by_value(calls: &Arc<AtomicUsize>) -> impl Fn(&Object) -> Vec<String> + use<> {
    let calls = Arc::clone(calls);
    move |object| {
        calls.fetch_add(1, Ordering::Relaxed);
        vec![object.label("value").unwrap().into_owned()]
    }
}

async fn synced_on_two_red_objects() -> (Rig, Informer) {
    let rig = Rig::new();
    rig.put("a", "red");
    rig.put("b", "red");
    let informer = rig.informer();
    informer.wait_for_sync().await;
    (rig, informer)
}

#[tokio::test(start_paused = true)]
async fn a_shared_index_is_built_once_and_freed_with_its_last_handle() {
    let (rig, informer) = synced_on_two_red_objects().await;
    let calls = Arc::default();
    let first = informer.shared_index("value", by_value(&calls));
    let second = informer.shared_index("value", by_value(&calls));
    assert_eq!(calls.load(Ordering::Relaxed), 2);

    drop(first);
    rig.put("c", "red");
    settle().await;
    assert_eq!(informer.by_index("value", "red").unwrap().len(), 3);

    drop(second);
    assert_eq!(Arc::strong_count(&calls), 1, "the index should be freed without waiting for a change");
    assert_eq!(informer.by_index("value", "red").unwrap_err(), IndexError::Unknown("value".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn an_index_that_is_added_again_has_the_changes_from_while_it_was_gone() {
    let (rig, informer) = synced_on_two_red_objects().await;
    let calls = Arc::default();
    drop(informer.shared_index("value", by_value(&calls)));
    rig.put("a", "blue");
    settle().await;
    let _index = informer.shared_index("value", by_value(&calls));
    assert_eq!(["red", "blue"].map(|value| informer.index_size("value", value)), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_index_from_add_index_outlives_the_handles_that_shared_it() {
    let (_rig, informer) = synced_on_two_red_objects().await;
    let calls = Arc::default();
    informer.add_index("value", by_value(&calls)).unwrap();
    drop(informer.shared_index("value", by_value(&calls)));
    assert_eq!(informer.index_size("value", "red"), 2);
}
