//! Settings that change, by a reload or between two runs.

use super::{NONE, saved};
use crate::dispatch::tests::fixture::{Setup, advance, has_finalizer};

const HOUR: u64 = 60 * 60;

fn with_typo(setup: &Setup) -> Setup {
    Setup { namespaces: vec!["defualt"], ..setup.clone() }
}

#[tokio::test(start_paused = true)]
async fn a_typo_in_the_namespaces_finalizes_nothing_and_lists_what_is_left_out() {
    let setup = Setup { has_finalizer: true, ..Setup::default() };
    for is_reload in [true, false] {
        let (mut host, _) = saved(&setup).await;
        if is_reload {
            host.load(with_typo(&setup)).await.unwrap();
            assert_eq!(host.finished(), ["delete a 1 unsubscribed", "delete b 1 unsubscribed"]);
        } else {
            host.shut_down().await;
            host = host.world.run(&with_typo(&setup), None).await;
        }
        advance(HOUR).await;
        assert_eq!(host.finished(), NONE);
        assert!(has_finalizer(&host.get("a").await.unwrap()));
        assert_eq!(host.stats.snapshot().unhandled, 2);

        host.delete("a").await;
        host.load(setup.clone()).await.unwrap();
        advance(3).await;
        assert_eq!(host.news(), ["finalize a 1", "delete a 1"]);
        assert_eq!(host.stats.snapshot().unhandled, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn undoing_a_typo_delivers_what_happened_meanwhile() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.load(with_typo(&setup)).await.unwrap();
    host.take_calls();
    host.delete("a").await;
    host.put("b", 2).await;
    advance(23 * HOUR).await;
    host.load(setup).await.unwrap();
    assert_eq!(host.news(), ["delete a 1", "update b 1>2"]);
    assert_eq!(host.plugin_status().expired_records, 0);
}

#[tokio::test(start_paused = true)]
async fn records_outside_the_settings_are_dropped_after_a_day_and_counted() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.load(with_typo(&setup)).await.unwrap();
    advance(HOUR).await;
    assert_eq!(host.summary().await.plugins[0].subscriptions[0].uncovered, 2);
    advance(26 * HOUR).await;
    assert_eq!(host.summary().await.plugins[0].subscriptions[0].objects, 0);
    assert_eq!(host.plugin_status().expired_records, 2);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_leaves_the_checkpoint_alone_so_the_real_run_gets_its_events() {
    let (host, _) = saved(&Setup::default()).await;
    host.set_dry_run(true).await;
    host.delete("a").await;
    advance(30 * HOUR).await;
    assert_eq!(host.finished(), ["delete a 1"]);
    host.set_dry_run(false).await;
    advance(3).await;
    assert_eq!(host.finished(), ["delete a 1", "add b 1 initial"]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_and_a_subscription_with_no_events_save_no_objects() {
    for setup in [Setup { is_policy: true, ..Setup::default() }, Setup { events: Vec::new(), ..Setup::default() }] {
        let (mut host, _) = saved(&setup).await;
        host.shut_down().await;
        assert!(host.summary().await.plugins.iter().all(|plugin| plugin.subscriptions.is_empty()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_plugin_that_does_not_load_for_days_keeps_its_progress() {
    let setup = Setup::default();
    let (mut host, _) = saved(&setup).await;
    host.shut_down().await;
    host.delete("a").await;
    let mut next = host.world.host(None);
    advance(72 * HOUR).await;
    next.load(setup).await.unwrap();
    advance(3).await;
    assert_eq!(next.news(), ["delete a 1"]);
}
