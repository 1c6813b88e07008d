//! Shutdowns, and leaders that lose their Lease.

use std::sync::Arc;

use super::{NONE, saved};
use crate::dispatch::tests::fake::Behaviour;
use crate::dispatch::tests::fixture::{Setup, advance};

#[tokio::test(start_paused = true)]
async fn a_shutdown_saves_the_queue_and_the_next_run_needs_no_history_for_it() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.pause();
    host.put("a", 2).await;
    host.put("c", 1).await;
    host.put("d", 1).await;
    host.put("a", 3).await;
    host.delete("b").await;
    host.delete("c").await;
    host.shut_down().await;
    assert_eq!(host.finished(), ["update a 1>2"]);
    host.resume().await;
    host.cluster.compact();

    let calls = host.world.run(&setup, None).await.finished();
    assert_eq!(calls, ["delete b 1", "add c 1", "delete c 1", "add a 3 initial", "update a 2>3", "add d 1"]);
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_initial_add_stays_initial_and_a_failing_delete_is_kept() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.behave("a", Behaviour::Fail);
    host.behave("b", Behaviour::Fail);
    host.delete("b").await;
    for _ in 0..3 {
        host.shut_down().await;
        host.cluster.compact();
        host = host.world.run(&setup, None).await;
    }
    assert_eq!(host.finished(), NONE);
    host.shut_down().await;
    host.script.lock().behaviours.clear();
    assert_eq!(host.world.run(&setup, None).await.finished(), ["delete b 1", "add a 1 initial"]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_regains_its_lease_goes_on_where_it_stopped() {
    let (host, _) = saved(&Setup::default()).await;
    host.behave("a", Behaviour::Fail);
    host.delete("a").await;
    host.stand_by().await;
    host.behave("a", Behaviour::Succeed);
    host.put("b", 2).await;
    advance(60).await;
    assert_eq!(host.finished(), NONE);

    host.lead().await;
    let mut calls = host.finished();
    calls.sort();
    assert_eq!(calls, ["delete a 1", "update b 1>2"]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_was_replaced_meanwhile_goes_on_from_its_successors_progress() {
    let setup = Setup::default();
    let (first, _) = saved(&setup).await;
    first.stand_by().await;
    first.delete("a").await;
    let mut second = first.world.run(&setup, None).await;
    assert_eq!(second.news(), ["delete a 1"]);
    second.shut_down().await;
    first.put("b", 2).await;

    first.lead().await;
    advance(3).await;
    assert_eq!(first.finished(), ["add b 2 initial", "update b 1>2"]);
}

#[tokio::test(start_paused = true)]
async fn durable_state_is_restored_and_other_state_is_not() {
    for has_durable_state in [true, false] {
        let setup = Setup { has_durable_state, ..Setup::default() };
        let (mut host, _) = saved(&setup).await;
        host.state.restore([("key".to_owned(), Arc::from(*b"value"))].into());
        host.shut_down().await;
        let next = host.world.run(&setup, None).await;
        assert_eq!(next.state.entries().len(), usize::from(has_durable_state));
    }
}
