//! An informer whose source fails.

use std::time::Duration;

use kubehook_informer::EventFilter;
use kubehook_informer::cluster::{MemoryCluster, Reason, SourceError};
use tokio::time::Instant;

use crate::rig::{Link, Reader, Rig, pass};

async fn synced_on(names: &[&str]) -> (Rig, Reader) {
    let rig = Rig::new();
    names.iter().for_each(|name| drop(rig.put(name, 1)));
    let reader = rig.reader(100, EventFilter::default()).await;
    assert_eq!(reader.drain().await.len(), names.len());
    (rig, reader)
}

/// Makes changes while the watch is down, and then forgets them.
async fn unseen(rig: &Rig, change: impl FnOnce()) {
    rig.link(Link::Down);
    pass(1).await;
    change();
    rig.cluster().compact();
    rig.link(Link::Up);
    pass(60).await;
}

fn gaps(times: &[Instant]) -> Vec<Duration> {
    times.array_windows().map(|[before, after]| *after - *before).collect()
}

fn expired() -> Option<SourceError> {
    Some(SourceError::new(Reason::Expired, "too old"))
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_resumes_with_every_change_and_no_list() {
    let (rig, reader) = synced_on(&["a"]).await;
    rig.link(Link::Down);
    pass(5).await;
    rig.put("a", 2);
    rig.put("a", 3);
    rig.link(Link::Up);
    pass(60).await;
    assert_eq!(reader.drain().await, ["update a 1>2", "update a 2>3"]);
    assert_eq!((rig.count("list"), rig.informer().last_error()), (1, None));
}

#[tokio::test(start_paused = true)]
async fn bookmarks_keep_a_quiet_watch_from_expiring() {
    let (rig, _reader) = synced_on(&["a"]).await;
    rig.cluster().apply(serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}})).unwrap();
    pass(1).await;
    unseen(&rig, || {}).await;
    assert_eq!(rig.count("list"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_relist_finds_what_vanished_and_says_nothing_of_what_is_unchanged() {
    let (rig, reader) = synced_on(&["changed", "deleted", "same"]).await;
    let copy = rig.informer().get(Some("default"), "same").unwrap();
    unseen(&rig, || drop((rig.delete("deleted"), rig.put("changed", 2), rig.put("new", 1)))).await;
    assert_eq!(reader.drain().await, ["delete deleted 1 unknown", "update changed 1>2 merged", "add new 1 merged"]);
    assert_eq!(rig.informer().stats().lists, 2);
    assert_eq!(rig.informer().get(Some("default"), "same").unwrap().json().as_ptr(), copy.json().as_ptr());
}

#[tokio::test(start_paused = true)]
async fn a_relist_says_that_it_has_merged_changes_and_the_next_watch_does_not() {
    let (rig, reader) = synced_on(&["a"]).await;
    unseen(&rig, || drop((rig.put("a", 2), rig.put("a", 3)))).await;
    rig.put("a", 4);
    assert_eq!(reader.drain().await, ["update a 1>3 merged", "update a 3>4"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_recreated_unseen_is_a_delete_and_then_an_add() {
    let (rig, reader) = synced_on(&["a"]).await;
    unseen(&rig, || drop((rig.delete("a"), rig.put("a", 2)))).await;
    assert_eq!(reader.drain().await, ["delete a 1 unknown", "add a 2 merged"]);
}

#[tokio::test(start_paused = true)]
async fn a_relist_while_the_add_is_still_queued_does_not_lose_the_delete() {
    let (rig, reader) = synced_on(&[]).await;
    rig.put("a", 1);
    pass(1).await;
    unseen(&rig, || assert!(rig.delete("a"))).await;
    assert_eq!(reader.drain().await, ["add a 1", "delete a 1 unknown"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_noticed_within_90_seconds_counted_and_resumed() {
    let (rig, reader) = synced_on(&["a"]).await;
    pass(30).await;
    rig.put("a", 2);
    pass(1).await;
    rig.link(Link::Silent);
    pass(88).await;
    rig.link(Link::Up);
    rig.put("a", 3);
    assert_eq!(rig.informer().stats().stalls, 0);
    pass(2).await;
    assert_eq!(reader.drain().await, ["update a 1>2", "update a 2>3"]);
    assert_eq!((rig.informer().stats().stalls, rig.count("list")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_silent_list_is_given_up_and_a_quiet_cluster_is_no_fault() {
    let rig = Rig::new();
    rig.link(Link::Silent);
    let informer = rig.informer();
    pass(89).await;
    rig.link(Link::Up);
    pass(2).await;
    assert!(informer.has_synced());
    pass(3600).await;
    let stats = informer.stats();
    assert_eq!((stats.stalls, stats.failures, stats.lists), (1, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn after_a_page_token_has_expired_the_list_is_read_in_one_request() {
    let (rig, reader) = synced_on(&["a", "b", "c", "d", "e"]).await;
    let pages = rig.count("page");
    unseen(&rig, || {
        rig.put("aa", 1);
        // The probe, the verification's three pages and the list's first page work.
        rig.source.list_errors.lock().extend([None, None, None, None, None, expired()]);
    })
    .await;
    assert_eq!(reader.drain().await, ["add aa 1 merged"]);
    assert_eq!(rig.count("page") - pages, 1);
}

#[tokio::test(start_paused = true)]
async fn a_page_token_that_expires_restarts_the_list_with_no_false_event() {
    let (rig, reader) = synced_on(&["a", "b", "c", "d", "e"]).await;
    unseen(&rig, || {
        rig.put("aa", 1);
        // The probe, the verification's three pages and two pages of the list work, and its third does not.
        rig.source.list_errors.lock().extend([None, None, None, None, None, None, expired()]);
    })
    .await;
    assert_eq!(reader.drain().await, ["add aa 1 merged"]);
    assert_eq!(rig.count("list"), 3);
}

#[tokio::test(start_paused = true)]
async fn backoff_grows_with_jitter_when_lists_work_and_watches_do_not() {
    for error in [expired(), Some(SourceError::new(Reason::Unavailable, "no"))] {
        let rig = Rig::new();
        rig.source.watch_errors.lock().extend(vec![error; 12]);
        let informer = rig.informer();
        pass(120).await;
        let gaps = gaps(&rig.times("watch")[..13]);
        assert!(gaps[..6].is_sorted() && gaps[0] <= Duration::from_millis(201), "{gaps:?}");
        assert!(gaps[8..].iter().all(|gap| (7..=15).contains(&gap.as_secs())) && gaps[10] != gaps[11], "{gaps:?}");
        assert_eq!(informer.last_error(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured() {
    let rig = Rig::new();
    let throttled =
        SourceError { retry_after: Some(Duration::from_secs(40)), ..SourceError::new(Reason::Unavailable, "429") };
    rig.source.list_errors.lock().extend(vec![Some(throttled); 3]);
    rig.informer().wait_for_sync().await;
    assert_eq!(gaps(&rig.times("list")).iter().map(Duration::as_secs).collect::<Vec<_>>(), [40, 40, 40]);
}

#[tokio::test(start_paused = true)]
async fn versions_that_go_backwards_cause_a_relist_after_a_broken_or_a_silent_watch() {
    for breaks in [true, false] {
        let (rig, reader) = synced_on(&["a"]).await;
        (2..10).for_each(|value| drop(rig.put("a", value)));
        rig.put("b", 1);
        reader.drain().await;

        // The old cluster lives on, so that its watch is not closed.
        let _old = std::mem::replace(&mut *rig.source.cluster.lock(), MemoryCluster::new(rig.clock.clone()));
        rig.put("a", 1);
        if breaks {
            unseen(&rig, || {}).await;
        } else {
            pass(125).await;
        }
        assert_eq!(reader.drain().await, ["delete b 1 unknown", "update a 9>1 merged"]);
    }
}

/// The source comes back from an outage with another history, which has passed the version that the cache has.
async fn after_a_restore(restored: &[(&str, u32)]) -> Vec<String> {
    let (rig, reader) = synced_on(&["a", "b", "c"]).await;
    rig.link(Link::Down);
    pass(5).await;
    *rig.source.cluster.lock() = MemoryCluster::new(rig.clock.clone());
    restored.iter().for_each(|(name, value)| drop(rig.put(name, value)));
    for number in 0..10 {
        let pod = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{number}")}});
        rig.cluster().apply(pod).unwrap();
    }
    rig.link(Link::Up);
    pass(60).await;
    reader.drain().await;
    rig.informer().list().iter().map(|map| format!("{}={}", map.key().name(), map.label("value").unwrap())).collect()
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_has_overtaken_the_cache_is_found_after_the_outage() {
    assert_eq!(after_a_restore(&[]).await, [""; 0]);
    assert_eq!(after_a_restore(&[("b", 0), ("a", 0), ("z", 0)]).await, ["a=0", "b=0", "z=0"]);
}

#[tokio::test(start_paused = true)]
async fn ordinary_changes_during_an_outage_pass_the_verification() {
    let (rig, reader) = synced_on(&["a", "b", "c"]).await;
    rig.link(Link::Down);
    pass(5).await;
    rig.put("a", 2);
    rig.delete("b");
    rig.put("d", 1);
    rig.link(Link::Up);
    pass(60).await;
    assert_eq!(reader.drain().await, ["update a 1>2", "delete b 1", "add d 1"]);
    assert!(rig.count("verify") > 0);
    assert_eq!(rig.count("list"), 1);
}

#[tokio::test(start_paused = true)]
async fn catching_up_does_not_wait_for_a_silent_watch() {
    let (rig, _reader) = synced_on(&["a"]).await;
    rig.link(Link::Silent);
    pass(1).await;
    rig.link(Link::Up);
    let newest = rig.put("a", 2);
    pass(1).await;
    let cached_version = || rig.informer().get(Some("default"), "a").unwrap().version().to_owned();
    assert_ne!(cached_version(), newest.version());
    tokio::time::timeout(Duration::from_secs(5), rig.informer().catch_up()).await.unwrap();
    assert_eq!(cached_version(), newest.version());
}
