//! A store that is full, slow, down or damaged.

use super::{NONE, saved};
use crate::checkpoint::{CheckpointAdmin, CheckpointState, Fault, Slot};
use crate::dispatch::tests::fixture::{Setup, advance};

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_delays_no_event_and_catches_up_when_it_works_again() {
    let setup = Setup::default();
    for fault in [Fault::FullAfter(0), Fault::FullAfter(1), Fault::RepliesLostAfter(1), Fault::Slow, Fault::Down] {
        let (mut host, store) = saved(&setup).await;
        store.set_fault(fault);
        host.put("c", 1).await;
        advance(60).await;
        host.delete("a").await;
        assert_eq!(host.finished(), ["add c 1", "delete a 1"], "{fault:?}");
        let status = host.checkpoint_status();
        assert_eq!(status.age.as_secs(), 60, "{fault:?}");
        assert_eq!(status.state == CheckpointState::Failing && status.error.is_some(), fault != Fault::Slow);

        store.set_fault(Fault::None);
        advance(60).await;
        let status = host.checkpoint_status();
        assert_eq!((status.state, status.error), (CheckpointState::Saved, None), "{fault:?}");
        host.crash().await;
        host.delete("c").await;
        host.cluster.compact();
        assert_eq!(host.world.run(&setup, None).await.news(), ["delete c 1"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_takes_no_write_does_not_stop_a_start() {
    let setup = Setup::default();
    for fault in [Fault::FullAfter(0), Fault::Slow] {
        let (mut host, store) = saved(&setup).await;
        host.shut_down().await;
        host.delete("a").await;
        store.set_fault(fault);
        assert_eq!(host.world.run(&setup, None).await.news(), ["delete a 1"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_waits_for_a_damaged_checkpoint_to_be_reset_and_writes_nothing() {
    let setup = Setup::default();
    let (mut host, store) = saved(&setup).await;
    host.shut_down().await;
    store.edit(Slot { shard: 0, number: 0 }, |head| *head = Some(b"{}".to_vec())).await;
    let written = store.written_bytes();

    let mut next = host.world.host(None);
    let reset = async {
        advance(600).await;
        assert_eq!(host.finished(), NONE);
        assert_eq!(store.written_bytes(), written);
        assert!(CheckpointAdmin::new(host.world.store.clone().unwrap(), 0).reset().await.unwrap());
    };
    tokio::join!(next.load(setup), reset).0.unwrap();
    assert_eq!(next.finished(), ["add a 1 initial", "add b 1 initial"]);
    assert!(next.checkpoint_status().errors > 0);
}

#[tokio::test(start_paused = true)]
async fn history_that_was_compacted_is_counted() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.shut_down().await;
    host.put("c", 1).await;
    host.delete("c").await;
    host.delete("a").await;
    host.cluster.compact();
    let next = host.world.run(&setup, None).await;
    assert_eq!(next.news(), ["delete a 1"]);
    assert_eq!(next.plugin_status().history_gaps, 1);
}
