//! What a subscription with `reconcile` is called for.

use kubehook_informer::Outcome::{Done, Retry};
use kubehook_informer::cluster::{Object, ObjectKey};
use kubehook_informer::{Cause, ChangeId, EventFilter};

use crate::rig::{Link, Reader, Rig, pass, settle};

const NOTHING: [&str; 0] = [];

/// A reconciler in its call for the new object `a`.
async fn in_call() -> (Rig, Reader) {
    let rig = Rig::new();
    let reader = rig.reader(100, EventFilter { reconcile: true, ..EventFilter::default() }).await;
    rig.put("a", 1);
    assert_eq!(reader.start().await.unwrap(), "add a 1");
    (rig, reader)
}

/// An object whose UID and version are not those of `a`.
fn child() -> Object {
    let rig = Rig::new();
    (1..10).for_each(|value| drop(rig.put("other", value)));
    rig.put("child", 1)
}

fn claim(reader: &Reader, written: &Object) {
    reader.queue.record_own_changes(reader.call(), &[ChangeId::of(written)]);
}

/// Reports a change of something that `a` owns.
fn wake(reader: &Reader, child: &Object) {
    let key = ObjectKey::new(Some("default"), "a");
    reader.queue.resync(reader.subscription.id(), &key, Cause::Owned, Some(ChangeId::of(child)));
}

#[tokio::test(start_paused = true)]
async fn changes_and_resyncs_that_wait_become_one_call_for_the_newest_version() {
    let (rig, reader) = in_call().await;
    wake(&reader, &child());
    (2..=4).for_each(|value| drop(rig.put("a", value)));
    rig.put("b", 1);
    settle().await;
    rig.delete("b");
    settle().await;
    reader.finish(Done);
    assert_eq!(reader.drain().await, ["update a 1>4 merged"]);
    assert_eq!(reader.queue.stats().dropped_unseen, 0);
}

#[tokio::test(start_paused = true)]
async fn an_own_write_causes_no_call_whether_its_event_comes_during_the_call_or_after_it() {
    for comes_during_call in [true, false] {
        let (rig, reader) = in_call().await;
        let child = child();
        let written = rig.put("a", 2);
        if comes_during_call {
            settle().await;
            wake(&reader, &child);
        }
        claim(&reader, &written);
        claim(&reader, &child);
        reader.finish(Done);
        wake(&reader, &child);
        assert_eq!(reader.drain().await, NOTHING);
        assert_eq!(reader.queue.stats().queued, 0);

        rig.put("a", 3);
        assert_eq!(reader.drain().await, ["update a 1>3"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_by_someone_else_is_not_lost_behind_an_own_write() {
    let (rig, reader) = in_call().await;
    rig.put("a", 2);
    claim(&reader, &rig.put("a", 3));
    settle().await;
    reader.finish(Done);
    assert_eq!(reader.drain().await, ["update a 1>3 merged"]);
}

#[tokio::test(start_paused = true)]
async fn a_version_that_a_relist_finds_is_never_an_own_write() {
    let (rig, reader) = in_call().await;
    rig.link(Link::Down);
    settle().await;
    rig.put("a", 2);
    claim(&reader, &rig.put("a", 3));
    reader.finish(Done);
    rig.cluster().compact();
    rig.link(Link::Up);
    pass(60).await;
    assert_eq!(reader.drain().await, ["update a 1>3 merged"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_change_of_a_child_by_someone_else_ends_a_backoff() {
    let (_rig, reader) = in_call().await;
    let own = child();
    claim(&reader, &own);
    reader.finish(Retry);
    wake(&reader, &own);
    assert_eq!(reader.start().await, None);
    wake(&reader, &Rig::new().put("other", 1));
    assert_eq!(reader.drain().await, ["add a 1"]);
}
