//! The informer as a library.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use kubehook_informer::cluster::Object;
use kubehook_informer::{HandlerOptions, IndexError, Informer, Outcome, Registration};
use parking_lot::Mutex;

use crate::rig::{Link, Rig, config_maps, describe, pass, settle};

fn record(informer: &Informer, options: HandlerOptions) -> (Registration, Arc<Mutex<Vec<String>>>) {
    let calls = Arc::<Mutex<Vec<String>>>::default();
    let log = Arc::clone(&calls);
    let registration = informer.add_handler(options, move |event| {
        log.lock().push(describe(&event));
        async { Outcome::Done }
    });
    (registration, calls)
}

fn names(objects: Vec<Object>) -> Vec<String> {
    objects.iter().map(|object| object.key().name().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_late_handler_gets_the_cache_as_initial_adds_from_the_same_list_and_watch() {
    let rig = Rig::new();
    rig.put("a", 1);
    let (_early, early) = record(&rig.informer(), HandlerOptions::default());
    settle().await;
    rig.put("a", 2);
    settle().await;
    let (_late, late) = record(&rig.informer(), HandlerOptions::default());
    rig.delete("a");
    settle().await;
    assert_eq!(*early.lock(), ["add a 1 initial", "update a 1>2", "delete a 2"]);
    assert_eq!(*late.lock(), ["add a 2 initial", "delete a 2"]);
    assert_eq!((rig.count("list"), rig.count("watch")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn removing_a_handler_is_idempotent_and_the_last_one_stops_the_informer() {
    let rig = Rig::new();
    let (removed, silent) = record(&rig.informer(), HandlerOptions::default());
    let (kept, calls) = record(&rig.informer(), HandlerOptions::default());
    settle().await;
    removed.remove();
    removed.remove();
    rig.put("a", 1);
    settle().await;
    assert_eq!((silent.lock().len(), calls.lock().len()), (0, 1));

    drop(kept);
    pass(600).await;
    assert_eq!((rig.informers.running().len(), rig.count("watch")), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn each_handler_has_its_own_resync_period() {
    let rig = Rig::new();
    rig.put("a", 1);
    let every = |seconds| record(&rig.informer(), HandlerOptions::default().resync(Duration::from_secs(seconds)));
    let handlers = [every(10), every(25), record(&rig.informer(), HandlerOptions::default())];
    pass(55).await;
    let resyncs =
        handlers.each_ref().map(|(_, calls)| calls.lock().iter().filter(|call| *call == "resync a 1 periodic").count());
    assert_eq!(resyncs, [5, 2, 0]);
}

#[tokio::test(start_paused = true)]
async fn an_informer_syncs_with_its_list_and_a_handler_with_its_last_initial_call() {
    let rig = Rig::new();
    rig.put("a", 1);
    rig.put("b", 1);
    rig.link(Link::Down);
    let informer = rig.informer();
    let slow = informer.add_handler(HandlerOptions::default(), |_| async {
        pass(100).await;
        Outcome::Done
    });
    let (quick, _) = record(&informer, HandlerOptions::default());
    let (removed, _) = record(&informer, HandlerOptions::default());
    removed.remove();
    assert_eq!(informer.sync_or_error(None).await.unwrap_err().message, "the link is down");
    assert!(!removed.wait_for_sync().await);
    assert_eq!([informer.has_synced(), quick.has_synced()], [false, false]);

    rig.link(Link::Up);
    rig.informers.wait_for_sync().await;
    pass(150).await;
    assert_eq!([informer.has_synced(), quick.has_synced(), slow.has_synced()], [true, true, false]);
    assert!(slow.wait_for_sync().await);
    assert_eq!(informer.last_error(), None);
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_the_first_list_wakes_finds_the_informer_synced() {
    let rig = Rig::new();
    rig.put("a", 1);
    let informer = rig.informer();
    let (wake, woken) = mpsc::channel();
    let reader = thread::spawn({
        let informer = informer.clone();
        move || {
            woken.recv().unwrap();
            informer.has_synced()
        }
    });
    let _listener = informer.on_change(move |_| {
        wake.send(()).unwrap();
        // The list is held up here, so a reader that does not wait for its end answers too early.
        thread::sleep(Duration::from_millis(100));
    });
    informer.wait_for_sync().await;
    assert!(reader.join().unwrap());
}

#[tokio::test(start_paused = true)]
async fn get_list_and_indexes_follow_the_cache() {
    let rig = Rig::new();
    for (name, value) in [("c", "red"), ("a", "red"), ("b", "blue")] {
        rig.put(name, value);
    }
    let informer = rig.informer();
    informer.wait_for_sync().await;
    let by_value = |object: &Object| vec![object.label("value").unwrap().into_owned(), "any".to_owned()];
    informer.add_index("value", by_value).unwrap();
    assert_eq!(names(informer.list()), ["a", "b", "c"]);
    assert_eq!(names(informer.by_index("value", "red").unwrap()), ["a", "c"]);

    rig.put("a", "blue");
    rig.delete("c");
    settle().await;
    let indexed = ["red", "blue", "any"].map(|value| names(informer.by_index("value", value).unwrap()).join(""));
    assert_eq!(indexed, ["", "ab", "ab"]);
    assert_eq!(informer.get(Some("default"), "a").unwrap().label("value").unwrap(), "blue");
    assert!(informer.get(Some("default"), "c").is_none());
    assert_eq!(informer.add_index("value", by_value), Err(IndexError::Exists("value".to_owned())));
    assert_eq!(informer.by_index("other", "red").unwrap_err(), IndexError::Unknown("other".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn equal_queries_share_one_copy_of_each_object_and_others_do_not_share() {
    let rig = Rig::new();
    rig.put("a", 1);
    let [one, same, other] =
        ["value=1", "value in (1)", "value"].map(|selector| rig.informers.informer(config_maps(selector)));
    rig.informers.wait_for_sync().await;
    assert_eq!(one.list()[0].json().as_ptr(), same.list()[0].json().as_ptr());
    assert!(one != other);
    assert_eq!(rig.count("list"), 2);
}
