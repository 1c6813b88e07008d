//! Which calls of a queue run side by side.

use kubehook_informer::EventFilter;
use kubehook_informer::Outcome::Done;

use crate::rig::{Reader, Rig};

async fn concurrent(rig: &Rig) -> Reader {
    let reader = rig.reader(100, EventFilter::default()).await;
    reader.queue.set_concurrency(8);
    reader
}

#[tokio::test(start_paused = true)]
async fn an_object_of_two_subscriptions_has_one_call_at_a_time_and_delays_no_other() {
    let rig = Rig::new();
    let reader = concurrent(&rig).await;
    let mut second = reader.queue.subscribe();
    second.follow(vec![rig.informer()], EventFilter::default());
    rig.put("a", 1);
    rig.put("b", 1);

    assert_eq!(reader.start().await.unwrap(), "add a 1");
    let first = reader.call();
    assert_eq!(reader.start().await.unwrap(), "add b 1");
    assert_eq!(reader.start().await, None);
    assert_eq!(reader.queue.pending().due, 2);
    reader.queue.finish(first, Done);
    assert_eq!(reader.drain().await, ["add a 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_scheduled_during_its_call_waits_for_that_call() {
    let reader = concurrent(&Rig::new()).await;
    reader.queue.schedule("tick", None);
    assert_eq!(reader.start().await.unwrap(), "tick");
    let first = reader.call();
    reader.queue.schedule("tick", None);
    reader.queue.schedule("other", None);
    assert_eq!(reader.drain().await, ["other"]);
    reader.queue.finish(first, Done);
    assert_eq!(reader.drain().await, ["tick"]);
}

#[tokio::test(start_paused = true)]
async fn synced_waits_for_earlier_calls_and_runs_alone() {
    let rig = Rig::new();
    let reader = concurrent(&rig).await;
    rig.put("a", 1);
    reader.start().await.unwrap();
    reader.queue.announce_synced();
    rig.put("b", 1);
    assert_eq!(reader.start().await, None);
    reader.finish(Done);
    assert_eq!(reader.start().await.unwrap(), "synced");
    assert_eq!(reader.start().await, None);
    reader.finish(Done);
    assert_eq!(reader.drain().await, ["add b 1"]);
}

#[tokio::test(start_paused = true)]
async fn the_events_of_a_barrier_run_alone() {
    let rig = Rig::new();
    let reader = rig.reader(100, EventFilter { is_barrier: true, ..EventFilter::default() }).await;
    reader.queue.set_concurrency(8);
    rig.put("a", 1);
    rig.put("b", 1);
    assert_eq!(reader.start().await.unwrap(), "add a 1");
    assert_eq!(reader.start().await, None);
}
