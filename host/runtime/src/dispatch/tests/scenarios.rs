//! One rule at a time.

use kubehook_capabilities::Failure;
use kubehook_informer::Change;
use kubehook_informer::EventKind::{Add, Delete, Update};
use serde_json::json;

use super::fake::{Behaviour, THROTTLE_DELAY};
use super::fixture::{FINALIZER, Fixture, SELECTED_LABEL, Setup, WAIVED_LABEL, advance, has_finalizer, settle};

const NONE: [&str; 0] = [];

/// A plugin whose add of `a` has failed for half an hour, so that its backoff takes minutes.
async fn failing_for_long(setup: Setup, behaviour: Behaviour) -> (Fixture, u32) {
    let fixture = Fixture::running(setup).await;
    fixture.behave("a", behaviour);
    fixture.put("a", 1).await;
    advance(1800).await;
    let attempts = fixture.take_calls().last().unwrap().attempt;
    assert!((15..40).contains(&attempts), "{attempts} attempts");
    (fixture, attempts)
}

#[tokio::test(start_paused = true)]
async fn a_reload_does_not_end_a_failing_requeue_of_a_plugin_that_wants_no_other_resync() {
    let setup = Setup { events: vec![Add, Update], has_finalizer: true, only_data_changes: true, ..Setup::default() };
    let mut fixture = Fixture::running(setup.clone()).await;
    fixture.behave("a", Behaviour::Requeue);
    fixture.put("a", 1).await;
    fixture.behave("a", Behaviour::Fail);
    advance(60).await;
    assert_eq!(fixture.calls().last().unwrap(), "resync a 1 requeue");

    fixture.behave("a", Behaviour::Succeed);
    fixture.load(setup).await.unwrap();
    assert_eq!(fixture.calls(), ["resync a 1 requeue"]);
}

#[tokio::test(start_paused = true)]
async fn in_a_full_queue_a_policy_that_wants_only_updates_loses_none() {
    let fixture =
        Fixture::running(Setup { events: vec![Update], is_policy: true, queue_limit: 1, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    fixture.put("c", 1).await;
    fixture.pause();
    for (name, value) in [("a", 2), ("a", 3), ("b", 1), ("b", 2), ("c", 2)] {
        fixture.put(name, value).await;
    }
    fixture.delete("c").await;
    fixture.resume().await;
    assert_eq!(fixture.calls(), ["update a 2", "update a 3", "update b 2", "update c 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_with_a_finalizer_evaluates_again_after_a_reload_even_without_resync_among_its_events() {
    let setup = Setup { events: vec![Add], has_finalizer: true, is_policy: true, ..Setup::default() };
    let mut fixture = Fixture::running(setup.clone()).await;
    fixture.put("a", 1).await;
    fixture.load(setup).await.unwrap();
    assert_eq!(fixture.calls(), ["add a 1", "update a 1", "resync a 1 reload"]);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_only_the_host_observes_applies_the_waivers_and_is_not_the_next_old_version() {
    let fixture = Fixture::running(Setup { only_data_changes: true, is_policy: true, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    fixture.set_label("a", WAIVED_LABEL, true).await;
    assert!(fixture.findings.all()[0].results[0].waiver.is_some());

    fixture.put("a", 2).await;
    let [add, update] = &fixture.take_calls()[..] else { panic!("not two calls") };
    assert!(matches!(&update.event.change, Change::Update { old } if old.is_same_version(&add.event.object)));
}

#[tokio::test(start_paused = true)]
async fn findings_go_when_their_subscription_becomes_only_a_cache() {
    let mut fixture = Fixture::running(Setup { is_policy: true, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    assert_eq!(fixture.findings.all().len(), 1);
    fixture.load(Setup { events: Vec::new(), is_policy: true, ..Setup::default() }).await.unwrap();
    assert_eq!(fixture.findings.all().len(), 0);
    assert_eq!(fixture.calls(), ["add a 1"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_and_a_delete_are_tried_at_once_and_keep_the_attempt_count() {
    let (fixture, attempts) = failing_for_long(Setup::default(), Behaviour::Fail).await;
    fixture.put("a", 2).await;
    fixture.delete("a").await;
    let calls = Vec::from_iter(fixture.take_calls().iter().map(|call| (call.describe(), call.attempt)));
    assert_eq!(calls, [("add a 2".to_owned(), attempts + 1), ("delete a 2".to_owned(), attempts + 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_failing_add_is_tried_with_the_edit_even_if_the_plugin_wants_no_updates() {
    let (fixture, _) = failing_for_long(Setup { events: vec![Add], ..Setup::default() }, Behaviour::Fail).await;
    fixture.put("a", 2).await;
    assert_eq!(fixture.calls(), ["add a 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_filter_leaves_out_does_not_end_the_backoff() {
    let (fixture, _) = failing_for_long(Setup { only_data_changes: true, ..Setup::default() }, Behaviour::Fail).await;
    fixture.set_label("a", "other", true).await;
    assert_eq!(fixture.calls(), NONE);
}

#[tokio::test(start_paused = true)]
async fn the_plugins_own_writes_do_not_end_its_backoff_and_hide_no_edit() {
    let (fixture, _) = failing_for_long(Setup::default(), Behaviour::WriteAndFail).await;
    fixture.pause();
    fixture.put("a", 2).await;
    fixture.put("a", 3).await;
    fixture.resume().await;
    assert_eq!(fixture.calls(), ["add a 2", "add a 3"]);
}

#[tokio::test(start_paused = true)]
async fn adding_the_finalizer_does_not_end_the_backoff() {
    let fixture = Fixture::running(Setup { has_finalizer: true, ..Setup::default() }).await;
    fixture.behave("a", Behaviour::Fail);
    fixture.put("a", 1).await;
    assert_eq!(fixture.calls(), ["add a 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_plugin_waits_for_its_delay_and_no_longer() {
    let (fixture, _) = failing_for_long(Setup::default(), Behaviour::Fail).await;
    fixture.behave("a", Behaviour::Throttle);
    fixture.put("a", 2).await;
    fixture.put("a", 3).await;
    advance(THROTTLE_DELAY.as_secs() - 1).await;
    assert_eq!(fixture.calls(), ["add a 2"]);
    advance(1).await;
    assert_eq!(fixture.calls(), ["add a 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_failing_delete_waits_whatever_happens_to_its_name() {
    let (fixture, _) = failing_for_long(Setup::default(), Behaviour::Fail).await;
    fixture.delete("a").await;
    fixture.put("a", 2).await;
    fixture.put("a", 3).await;
    fixture.delete("a").await;
    assert_eq!(fixture.calls(), ["delete a 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_is_finalized_at_once_whatever_the_filter() {
    let setup = Setup { events: vec![Add], only_data_changes: true, has_finalizer: true, ..Setup::default() };
    let (fixture, _) = failing_for_long(setup, Behaviour::Fail).await;
    fixture.behave("a", Behaviour::Succeed);
    fixture.delete("a").await;
    assert_eq!(fixture.calls(), ["finalize a 1"]);
    assert!(fixture.get("a").await.is_none());
}

#[tokio::test(start_paused = true)]
async fn an_object_that_is_terminating_at_the_start_is_finalized_and_gets_no_add() {
    let mut fixture = Fixture::new();
    fixture.put("a", 1).await;
    fixture.patch("a", json!({"metadata": {"finalizers": [FINALIZER]}})).await;
    fixture.delete("a").await;
    fixture.load(Setup { has_finalizer: true, ..Setup::default() }).await.unwrap();
    assert_eq!(fixture.calls(), ["finalize a 1", "delete a 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_finalizer_that_fails_permanently_is_retried_and_shows_as_failing() {
    let fixture = Fixture::running(Setup { events: vec![Delete], has_finalizer: true, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    fixture.behave("a", Behaviour::FailPermanently);
    fixture.delete("a").await;
    assert_eq!(fixture.queue.pending().failing, 1);
    assert!(has_finalizer(&fixture.get("a").await.unwrap()));

    fixture.behave("a", Behaviour::Succeed);
    advance(1).await;
    assert_eq!(fixture.calls(), ["finalize a 1", "finalize a 1", "delete a 1"]);
    assert_eq!(fixture.queue.pending(), Default::default());
}

#[tokio::test(start_paused = true)]
async fn an_object_that_another_host_may_handle_is_listed_and_not_finalized() {
    let mut fixture = Fixture::new();
    fixture.put("a", 1).await;
    fixture.patch("a", json!({"metadata": {"finalizers": [FINALIZER], "labels": {SELECTED_LABEL: null}}})).await;
    fixture.load(Setup { has_selector: true, has_finalizer: true, ..Setup::default() }).await.unwrap();
    let unhandled = || Vec::from_iter(fixture.stats.snapshot().first_unhandled.iter().map(ToString::to_string));
    assert_eq!(unhandled(), ["default/a"]);
    assert!(has_finalizer(&fixture.get("a").await.unwrap()));

    fixture.patch("a", json!({"metadata": {"finalizers": null}})).await;
    advance(600).await;
    assert_eq!(unhandled(), NONE);
    assert_eq!(fixture.calls(), NONE);
}

#[tokio::test(start_paused = true)]
async fn an_object_is_given_up_on_until_a_later_call_or_its_delete() {
    let fixture = Fixture::running(Setup { events: vec![Add, Update], ..Setup::default() }).await;
    let given_up = || Vec::from_iter(fixture.queue.pending().first_given_up.iter().map(ToString::to_string));
    for name in ["a", "b"] {
        fixture.behave(name, Behaviour::FailPermanently);
        fixture.put(name, 1).await;
    }
    assert_eq!(given_up(), ["default/a", "default/b"]);
    fixture.behave("a", Behaviour::Succeed);
    fixture.put("a", 2).await;
    assert_eq!(given_up(), ["default/b"]);
    fixture.delete("b").await;
    assert_eq!(given_up(), NONE);
}

#[tokio::test(start_paused = true)]
async fn after_a_trap_the_next_call_gets_a_new_instance_and_a_failing_init_is_a_retry() {
    let fixture = Fixture::running(Setup::default()).await;
    fixture.behave("a", Behaviour::Trap);
    fixture.put("a", 1).await;
    fixture.behave("a", Behaviour::Succeed);
    fixture.script.lock().init_results.push_back(Err(Failure::Permanent("no".to_owned())));
    advance(1).await;
    assert_eq!(Vec::from_iter(fixture.take_calls().iter().map(|call| call.attempt)), [1, 3]);
    assert_eq!(fixture.script.lock().inits, 2);
    assert_eq!(fixture.stats.snapshot().traps, 1);
}

#[tokio::test(start_paused = true)]
async fn a_second_init_that_fails_goes_back_to_the_load_as_it_failed_and_the_old_version_stays() {
    let mut fixture = Fixture::running(Setup::default()).await;
    let busy = Failure::Retry("busy".to_owned());
    fixture.script.lock().is_state_outdated = true;
    fixture.script.lock().init_results.push_back(Err(busy.clone()));
    assert_eq!(fixture.load(Setup::default()).await, Err(busy));
    fixture.put("a", 1).await;
    assert_eq!(fixture.take_calls()[0].revision, 0);

    fixture.script.lock().is_state_outdated = true;
    fixture.load(Setup::default()).await.unwrap();
    assert_eq!(fixture.take_calls()[0].revision, 2);
    assert_eq!(fixture.script.lock().inits, 2);
}

#[tokio::test(start_paused = true)]
async fn a_standby_publishes_its_version_queues_nothing_and_starts_with_initial_adds() {
    let mut fixture = Fixture::running(Setup::default()).await;
    fixture.put("a", 1).await;
    fixture.stand_by().await;
    fixture.put("a", 2).await;
    fixture.load(Setup::default()).await.unwrap();
    assert_eq!(fixture.version.borrow().as_ref().unwrap().digest, "1");
    assert_eq!(fixture.calls(), ["add a 1"]);
    fixture.lead().await;
    assert_eq!(fixture.calls(), ["add a 2"]);
}

#[tokio::test(start_paused = true)]
async fn findings_go_when_the_plugin_stops() {
    let fixture = Fixture::running(Setup { is_policy: true, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    assert_eq!(fixture.findings.all().len(), 1);
    fixture.stop.cancel();
    settle().await;
    assert_eq!(fixture.findings.all().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_reported_and_removes_no_finding() {
    let fixture = Fixture::running(Setup { is_policy: true, ..Setup::default() }).await;
    fixture.put("a", 1).await;
    fixture.script.lock().panics = true;
    fixture.put("b", 1).await;
    assert_eq!(fixture.informers.supervisor().failure().unwrap().to_string(), "the dispatcher panicked");
    assert_eq!(fixture.findings.all().len(), 1);
}
