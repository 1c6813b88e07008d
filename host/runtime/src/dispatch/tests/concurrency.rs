//! Calls that run side by side, and the instances that they take.

use super::fake::{Behaviour, SLOW_CALL};
use super::fixture::{Fixture, Setup, advance};

async fn with_slow(names: &[&str]) -> Fixture {
    let fixture = Fixture::running(Setup { concurrency: 3, ..Setup::default() }).await;
    for name in names {
        fixture.behave(name, Behaviour::Slow);
        fixture.put(name, 1).await;
    }
    fixture
}

#[tokio::test(start_paused = true)]
async fn a_slow_object_delays_its_own_next_call_and_no_other() {
    let fixture = with_slow(&["a", "b"]).await;
    fixture.put("a", 2).await;
    fixture.put("c", 1).await;
    assert_eq!(fixture.calls(), ["add c 1"]);
    assert_eq!(fixture.stats.snapshot().running_since.len(), 2);
    advance(2 * SLOW_CALL.as_secs()).await;
    assert_eq!(fixture.calls(), ["add a 1", "add b 1", "update a 2"]);
}

#[tokio::test(start_paused = true)]
async fn instances_are_added_while_calls_wait_and_retired_when_idle() {
    let fixture = with_slow(&["a", "b", "c", "d"]).await;
    advance(2 * SLOW_CALL.as_secs()).await;
    assert_eq!(fixture.calls().len(), 4);
    assert_eq!(fixture.script.lock().inits, 2);
    advance(60).await;
    assert_eq!(fixture.stats.snapshot().instances, 1);
}

#[tokio::test(start_paused = true)]
async fn no_instance_is_added_for_calls_that_never_wait_or_that_compute() {
    let fixture = with_slow(&[]).await;
    for name in ["a", "b", "c"] {
        fixture.put(name, 1).await;
    }
    fixture.queue.announce_reload();
    advance(1).await;
    assert_eq!(fixture.calls().len(), 6);

    fixture.script.lock().is_computing = true;
    fixture.behave("a", Behaviour::Slow);
    fixture.put("a", 2).await;
    fixture.put("b", 2).await;
    advance(SLOW_CALL.as_secs()).await;
    assert_eq!(fixture.calls(), ["update a 2", "update b 2"]);
    assert_eq!(fixture.script.lock().inits, 0);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_every_running_call() {
    let mut fixture = with_slow(&["a", "b", "c", "d"]).await;
    fixture.shut_down().await;
    assert_eq!(fixture.calls(), ["add a 1", "add b 1", "add c 1"]);
}
