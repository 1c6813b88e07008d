//! Merging, limits and retries, one rule at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kubehook_informer::Outcome::{Done, Permanent, Retry};
use kubehook_informer::cluster::ObjectKey;
use kubehook_informer::{Cause, EventFilter, EventKind, Mode, WorkQueue};
use serde_json::json;

use crate::rig::{Reader, Rig, pass, settle};

#[tokio::test(start_paused = true)]
async fn below_the_limit_every_change_is_a_call_in_the_order_of_the_changes() {
    let rig = Rig::new();
    (0..10).for_each(|index| drop(rig.put(&format!("initial-{index}"), 0)));
    let reader = rig.reader(5, EventFilter::default()).await;
    reader.queue.announce_synced();
    drop((rig.put("b", 1), rig.put("a", 1), rig.put("b", 2), rig.put("b", 3), rig.delete("a")));
    assert_eq!(
        reader.drain().await[10..],
        ["synced", "add b 1", "add a 1", "update b 1>2", "update b 2>3", "delete a 1"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_stuck_handler_costs_its_limit_plus_its_objects_however_many_updates_come() {
    let rig = Rig::new();
    let reader = rig.reader(50, EventFilter::default()).await;
    for round in 0..200 {
        (0..100).for_each(|index| drop(rig.put(&format!("map-{index}"), round)));
        drop((rig.put(&format!("fleeting-{round}"), 0), rig.delete(&format!("fleeting-{round}"))));
        settle().await;
    }
    let stats = reader.queue.stats();
    assert_eq!((stats.queued, stats.merged, stats.dropped_unseen), (100, 19_900, 200));
    assert!(reader.drain().await.iter().all(|call| call.ends_with(" 199 merged")));
}

#[tokio::test(start_paused = true)]
async fn an_object_is_seen_once_a_call_for_it_has_started() {
    for (outcome, delete) in [(Done, "delete a 1"), (Retry, "delete a 1 merged")] {
        let rig = Rig::new();
        let reader = rig.reader(1, EventFilter::default()).await;
        drop((rig.put("a", 1), rig.put("filler", 1)));
        assert_eq!(reader.start().await.unwrap(), "add a 1");
        rig.delete("a");
        settle().await;
        reader.finish(outcome);
        pass(1).await;
        assert_eq!(reader.drain().await, ["add filler 1", delete]);
    }
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_from_milliseconds_to_five_minutes_and_a_success_resets_it() {
    let rig = Rig::new();
    let reader = rig.reader(10, EventFilter::default()).await;
    rig.put("a", 1);
    for failures in 0..20 {
        assert_eq!(reader.next().await.attempt, failures + 1);
        let (delay, longest) = (reader.finish(Retry).unwrap(), Duration::from_millis((10 << failures).min(300_000)));
        assert!(delay >= longest / 2 && delay < longest, "{delay:?} after {failures}");
    }
    rig.put("b", 1);
    assert_eq!(reader.drain().await, ["add b 1"]);
    pass(300).await;
    assert_eq!(reader.drain().await, ["add a 1"]);
    rig.put("a", 2);
    assert_eq!(reader.next().await.attempt, 1);
}

#[tokio::test(start_paused = true)]
async fn a_permanent_failure_is_counted_and_finishes_with_its_version() {
    let rig = Rig::new();
    let reader = rig.reader(10, EventFilter::default()).await;
    drop((rig.put("a", 1), rig.put("a", 2)));
    reader.answer(Permanent).await;
    assert_eq!((reader.drain().await, reader.queue.stats().permanent_failures), (vec!["update a 1>2".to_owned()], 1));
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_the_oldest_failing_deletes_keep_only_their_identity_and_none_is_dropped() {
    let rig = Rig::new();
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| drop(rig.put(name, 1)));
    let reader = rig.reader(2, EventFilter::default()).await;
    reader.drain().await;
    for name in names {
        rig.delete(name);
        assert_eq!(reader.queue.stats().shrunk_deletes, 0);
        reader.answer(Retry).await;
    }
    pass(1).await;
    let mut calls = reader.drain().await;
    calls.sort();
    assert_eq!(calls, ["delete a ?", "delete b 1", "delete c 1"]);
    assert_eq!(reader.queue.stats().shrunk_deletes, 1);
}

#[tokio::test(start_paused = true)]
async fn resyncs_never_pile_up_and_a_failing_one_does_not_hold_up_a_change() {
    let rig = Rig::new();
    rig.put("a", 1);
    let reader = rig.reader(10, EventFilter { resync: Some(Duration::from_secs(10)), ..EventFilter::default() }).await;
    reader.start().await;
    for _ in 0..5 {
        pass(10).await;
        assert!(reader.try_next().is_none());
    }
    reader.queue.announce_reload();
    reader.finish(Done);
    assert_eq!(reader.answer(Retry).await, "resync a 1 reload");
    rig.put("a", 2);
    pass(1).await;
    assert_eq!(reader.drain().await, ["update a 1>2", "resync a 2 reload"]);
}

#[tokio::test(start_paused = true)]
async fn a_resync_shows_the_changes_that_were_filtered_out() {
    let rig = Rig::new();
    rig.put("a", 1);
    let reader =
        rig.reader(10, EventFilter { changes: vec!["/other".parse().unwrap()], ..EventFilter::default() }).await;
    rig.put("a", 2);
    settle().await;
    reader.queue.announce_reload();
    assert_eq!(reader.drain().await, ["add a 1 initial", "resync a 2 reload"]);
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_an_update_does_not_vanish_into_an_add_that_is_not_delivered() {
    let rig = Rig::new();
    let reader = rig.reader(1, EventFilter { events: [EventKind::Update].into(), ..EventFilter::default() }).await;
    (1..=3).for_each(|value| drop(rig.put("a", value)));
    assert_eq!(reader.drain().await, ["update a 1>3 merged"]);
}

#[tokio::test(start_paused = true)]
async fn a_newer_requeue_replaces_the_older_and_a_delete_cancels_it() {
    let rig = Rig::new();
    let reader = rig.reader(10, EventFilter::default()).await;
    for (name, value, seconds) in [("a", 1, 10), ("a", 2, 20), ("b", 1, 10)] {
        rig.put(name, value);
        reader.start().await;
        reader.queue.requeue_after(reader.call(), Duration::from_secs(seconds));
        reader.finish(Done);
    }
    drop((rig.delete("b"), rig.put("b", 2)));
    assert_eq!(reader.drain().await, ["delete b 1", "add b 2"]);
    pass(15).await;
    assert!(reader.queue.is_idle());
    pass(100).await;
    assert_eq!(reader.drain().await, ["resync a 2 requeue"]);
}

#[tokio::test(start_paused = true)]
async fn a_narrower_filter_drops_what_was_queued_and_deletes_what_was_shown() {
    let rig = Rig::new();
    rig.put("shown", 1);
    let mut reader = rig.reader(10, EventFilter::default()).await;
    reader.drain().await;
    drop((rig.put("shown", 2), rig.put("queued", 1)));
    settle().await;
    reader
        .subscription
        .follow(vec![rig.informer()], EventFilter { keys: Some(Arc::new(|_| false)), ..EventFilter::default() });
    assert_eq!(reader.drain().await, ["delete shown 1 unknown"]);
}

fn resynced(calls: &[String], cause: &str) -> Vec<String> {
    let names = calls.iter().filter(|call| call.starts_with("resync") && call.ends_with(cause));
    names.map(|call| call.split(' ').nth(1).unwrap().to_owned()).collect()
}

async fn hundred_objects(rig: &Rig) -> (Reader, Vec<String>) {
    let names = Vec::from_iter((100..200).map(|index| format!("map-{index}")));
    names.iter().for_each(|name| drop(rig.put(name, 0)));
    let reader = rig.reader(1000, EventFilter::default()).await;
    (reader, names)
}

#[tokio::test(start_paused = true)]
async fn a_change_waits_for_every_initial_add_and_leaves_that_of_its_object_in_place() {
    let rig = Rig::new();
    let (reader, names) = hundred_objects(&rig).await;
    drop((rig.put("map-150", 1), rig.delete("map-199")));
    assert!(!reader.queue.is_idle());
    let calls = reader.drain().await;
    assert_eq!(calls[..100], Vec::from_iter(names.iter().map(|name| format!("add {name} 0 initial"))));
    assert_eq!(calls[100..], ["update map-150 0>1", "delete map-199 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_does_not_wait_for_all_the_resyncs_of_a_reload_and_synced_does() {
    let rig = Rig::new();
    let (reader, names) = hundred_objects(&rig).await;
    reader.drain().await;
    reader.queue.announce_reload();
    reader.queue.announce_synced();
    rig.put("map-199", 1);
    let calls = reader.drain().await;
    assert_eq!(calls.iter().position(|call| call == "update map-199 0>1"), Some(16));
    assert_eq!((resynced(&calls, "reload"), &calls[101..]), (names, &["synced".to_owned()][..]));
}

#[tokio::test(start_paused = true)]
async fn resyncs_of_everything_that_overlap_reach_every_object_and_do_not_pile_up() {
    let rig = Rig::new();
    let (reader, names) = hundred_objects(&rig).await;
    reader.drain().await;
    reader.queue.announce_reload();
    let mut calls = Vec::new();
    for _ in 0..100 {
        calls.extend(reader.start().await);
        reader.finish(Done);
        reader.queue.resync_all(Cause::Periodic);
    }
    assert_eq!(resynced(&calls, "reload"), names);
    assert_eq!(resynced(&reader.drain().await, "periodic"), names);
}

#[tokio::test(start_paused = true)]
async fn a_resync_of_everything_gets_half_the_calls_of_a_handler_that_is_behind() {
    let rig = Rig::new();
    let (reader, names) = hundred_objects(&rig).await;
    reader.drain().await;
    reader.queue.resync_all(Cause::Periodic);
    (1..=200).for_each(|value| drop(rig.put("busy", value)));
    let mut calls = Vec::new();
    for value in 201..=500 {
        calls.extend(reader.start().await);
        reader.finish(Done);
        rig.put("busy", value);
    }
    assert!(resynced(&calls, "periodic").len() > 80, "{calls:?}");
    calls.extend(reader.drain().await);
    assert_eq!(resynced(&calls, "periodic"), names);
}

#[tokio::test(start_paused = true)]
async fn a_call_says_how_long_it_was_due_and_a_backoff_is_no_part_of_that() {
    let rig = Rig::new();
    rig.put("initial", 0);
    let reader = rig.reader(10, EventFilter::default()).await;
    pass(5).await;
    rig.put("later", 0);
    pass(2).await;
    assert_eq!(reader.queue.pending().due, 2);
    let mut waited = Vec::new();
    for outcome in [Done, Retry, Done] {
        waited.push(reader.next().await.waited.as_secs_f64().round());
        reader.queue.finish_with_min_delay(reader.call(), outcome, Duration::from_secs(60));
    }
    assert_eq!(waited, [7.0, 2.0, 0.0]);
    assert_eq!((reader.queue.stats().added, reader.queue.pending().due), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn an_object_is_failing_until_a_call_ends_its_retries_and_clearing_drops_all_work() {
    let rig = Rig::new();
    let reader = rig.reader(10, EventFilter::default()).await;
    let failing =
        || Vec::from_iter(reader.queue.pending().first_failing.iter().map(|(key, count)| format!("{key} {count}")));
    rig.put("a", 1);
    for outcome in [Retry, Retry] {
        reader.answer(outcome).await;
        pass(1).await;
    }
    assert_eq!(failing(), ["default/a 2"]);
    reader.answer(Permanent).await;
    assert_eq!(failing(), [""; 0]);

    drop((rig.put("b", 1), rig.put("c", 1)));
    reader.answer(Retry).await;
    reader.queue.schedule("timer", Some(Duration::from_secs(1)));
    reader.start().await.unwrap();
    reader.queue.clear();
    rig.put("d", 1);
    pass(10).await;
    assert_eq!((reader.queue.pending(), reader.queue.stats().queued), (Default::default(), 0));
    assert!(reader.queue.is_idle() && reader.start().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_cache_knows_its_size() {
    let rig = Rig::new();
    let informer = rig.informer();
    drop((rig.put("a", "short"), rig.put("b", 1)));
    informer.wait_for_sync().await;
    drop((rig.put("a", "somewhat longer"), rig.delete("b"), rig.put("c", 1)));
    settle().await;
    let bytes = informer.list().iter().map(|object| object.json().len()).sum();
    assert_eq!((informer.size().objects, informer.size().bytes), (2, bytes));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_that_is_being_filled_holds_up_no_change_to_the_cache_and_misses_none() {
    let rig = Rig::new();
    drop((rig.put("a", 1), rig.put("b", 1)));
    let informer = rig.informer();
    informer.wait_for_sync().await;

    // The filter runs while the queue is locked. Its first call waits until two changes have reached the cache.
    let cluster = rig.cluster();
    let cache = informer.clone();
    let is_first = AtomicBool::new(true);
    let keys = move |_: &ObjectKey| {
        if is_first.swap(false, Ordering::Relaxed) {
            let cluster = cluster.clone();
            let cache = cache.clone();
            let (sender, changed) = mpsc::channel();
            std::thread::spawn(move || {
                let object = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"value": "2"}}});
                drop((cluster.apply(object("b")).unwrap(), cluster.apply(object("c")).unwrap()));
                while cache.get(Some("default"), "c").is_none() {
                    std::thread::yield_now();
                }
                sender.send(())
            });
            changed.recv_timeout(Duration::from_secs(60)).expect("the cache waited for the subscription");
        }
        true
    };
    let queue = WorkQueue::new(rig.clock.clone(), Mode::Follow, 10);
    let mut subscription = queue.subscribe();
    subscription.follow(vec![informer], EventFilter { keys: Some(Arc::new(keys)), ..EventFilter::default() });
    let calls = Reader::new(queue, subscription).drain().await;
    assert_eq!(calls, ["add a 1 initial", "add b 1 initial", "update b 1>2", "add c 2"]);
}
