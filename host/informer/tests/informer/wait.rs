//! Waiting for one object, or for a list.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures::poll;
use kubehook_informer::cluster::{ObjectKey, Reason, SourceError};
use kubehook_informer::{DEFAULT_QUEUE_LIMIT, WaitError, WaitOptions, absent, present};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::rig::{Link, Rig, config_maps, pass, settle};

/// A ConfigMap whose value is a number.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Counter(u32);

impl Counter {
    pub fn value(&self) -> u32 {
        self.0
    }
}

impl TryFrom<Value> for Counter {
    type Error = std::num::ParseIntError;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        object["data"]["value"].as_str().unwrap().parse().map(Self)
    }
}

fn undecodable(subject: &str) -> Option<SourceError> {
    Some(SourceError::new(Reason::Invalid, format!("{subject} cannot be decoded, so the condition is not checked")))
}

fn within(seconds: u64) -> WaitOptions {
    WaitOptions::default().timeout(Duration::from_secs(seconds))
}

async fn await_a<E>(
    rig: &Rig,
    options: WaitOptions,
    condition: impl FnMut(&Option<Counter>) -> Result<bool, E>,
) -> Result<Option<Counter>, WaitError<Option<Counter>, E>> {
    rig.informers
        .await_object(config_maps("").resource, &ObjectKey::new(Some("default"), "a"), options, condition)
        .await
}

/// The result of `wait`, when `changes` happen once it has started.
async fn during<T>(wait: impl Future<Output = T>, changes: impl Future) -> T {
    let later = async {
        settle().await;
        changes.await;
    };
    tokio::join!(wait, later).0
}

/// A condition that never holds, and notes each list that it is given.
fn noting(seen: &mut Vec<Vec<u32>>) -> impl FnMut(&[Counter]) -> Result<bool, Infallible> {
    |counters| {
        seen.push(counters.iter().map(Counter::value).collect());
        Ok(false)
    }
}

#[tokio::test(start_paused = true)]
async fn present_and_absent_check_the_synced_state_first() {
    let rig = Rig::new();
    rig.put("other", 7);
    assert_eq!(await_a(&rig, within(1), absent).await, Ok(None));
    rig.put("a", 1);
    assert_eq!(await_a(&rig, within(1), present).await, Ok(Some(Counter(1))));
    assert_eq!(rig.informer().await_list(within(1), present).await, Ok(vec![Counter(1), Counter(7)]));
    let timed_out = WaitError::TimedOut { last_seen: Some(vec![Counter(1), Counter(7)]), failing: None };
    assert_eq!(rig.informer().await_list(within(1), absent).await, Err(timed_out));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_exists_for_a_moment_is_not_missed_and_only_its_name_is_watched() {
    let rig = Rig::new();
    let changes = async {
        assert_eq!(rig.informers.running()[0].query().to_string(), "configmaps in default with fields metadata.name=a");
        pass(86_400).await;
        rig.put("a", 1);
        rig.delete("a");
    };
    assert_eq!(during(await_a(&rig, WaitOptions::default(), present), changes).await, Ok(Some(Counter(1))));
    assert!(rig.informers.running().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_list_is_sorted_selected_and_checked_at_each_change() {
    let rig = Rig::new();
    let put = |namespace, name, value| {
        let metadata = json!({"namespace": namespace, "name": name});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}});
        rig.cluster().apply(object).unwrap();
    };
    put("z", "a", "4");
    put("default", "c", "3");
    let changes = async {
        put("default", "b", "2");
        rig.put("unselected", 9);
        put("a", "z", "1");
        rig.delete("c");
        rig.delete("b");
    };
    let informer = rig.informers.informer(config_maps("value!=9"));
    let mut seen = Vec::new();
    during(informer.await_list(within(1), noting(&mut seen)), changes).await.unwrap_err();
    assert_eq!(seen, [vec![3, 4], vec![2, 3, 4], vec![1, 2, 3, 4], vec![1, 2, 4], vec![1, 4]]);
}

#[tokio::test(start_paused = true)]
async fn a_relist_is_one_change_so_no_state_is_made_up() {
    let rig = Rig::new();
    rig.put("old", 1);
    let changes = async {
        rig.link(Link::Down);
        settle().await;
        rig.put("new", 2);
        rig.delete("old");
        rig.cluster().compact();
        rig.link(Link::Up);
    };
    let mut seen = Vec::new();
    during(rig.informer().await_list(within(60), noting(&mut seen)), changes).await.unwrap_err();
    assert_eq!(seen, [[1], [2]]);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_does_not_decode_is_neither_present_nor_absent() {
    let rig = Rig::new();
    rig.put("a", "words");
    let unchecked = || Err(WaitError::TimedOut { last_seen: None, failing: undecodable("default/a") });
    assert_eq!(await_a(&rig, within(1), absent).await, unchecked());
    assert_eq!(await_a(&rig, within(1), present).await, unchecked());
    assert_eq!(during(await_a(&rig, within(1), present), async { rig.put("a", 1) }).await, Ok(Some(Counter(1))));
}

#[tokio::test(start_paused = true)]
async fn a_list_is_not_absent_until_the_objects_that_do_not_decode_have_gone() {
    let rig = Rig::new();
    rig.put("a", "words");
    rig.put("b", "words");
    let informer = rig.informer();
    let error = informer.await_list::<Counter, _>(within(1), absent).await.unwrap_err();
    assert_eq!(error, WaitError::TimedOut { last_seen: None, failing: undecodable("default/a and 1 more") });
    assert!(error.to_string().contains("default/a and 1 more cannot be decoded"), "{error}");

    let changes = async { (rig.delete("a"), rig.delete("b")) };
    assert_eq!(during(informer.await_list::<Counter, _>(within(1), absent), changes).await, Ok(vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_list_is_not_checked_while_one_of_its_objects_does_not_decode() {
    let rig = Rig::new();
    rig.put("a", 1);
    rig.put("b", 2);
    let changes = async { (rig.put("b", "words"), rig.put("a", 3), rig.put("b", 4)) };
    let mut seen = Vec::new();
    during(rig.informer().await_list(within(1), noting(&mut seen)), changes).await.unwrap_err();
    assert_eq!(seen, [[1, 2], [3, 4]]);
}

#[tokio::test(start_paused = true)]
async fn an_error_of_the_condition_ends_the_wait() {
    let rig = Rig::new();
    let wait = await_a(&rig, within(1), |counter| if counter.is_some() { Err("too soon") } else { Ok(false) });
    assert_eq!(during(wait, async { rig.put("a", 1) }).await, Err(WaitError::Condition("too soon")));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_has_what_was_last_seen_and_is_no_cancellation() {
    let rig = Rig::new();
    let started = Instant::now();
    rig.put("a", 1);
    let changes = async {
        rig.put("a", 2);
        settle().await;
        rig.link(Link::Down);
    };
    let failing = Some(SourceError::new(Reason::Unavailable, "the link is down"));
    let timed_out = WaitError::TimedOut { last_seen: Some(Some(Counter(2))), failing: failing.clone() };
    assert_eq!(during(await_a(&rig, within(30), absent), changes).await, Err(timed_out));
    assert_eq!(started.elapsed(), Duration::from_secs(30));
    assert_eq!(await_a(&rig, within(30), absent).await, Err(WaitError::TimedOut { last_seen: None, failing }));

    let cancel = CancellationToken::new();
    let wait = await_a(&rig, within(30).cancel_on(cancel.clone()), absent);
    assert_eq!(during(wait, async { cancel.cancel() }).await, Err(WaitError::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_zero_checks_once() {
    let rig = Rig::new();
    assert_eq!(await_a(&rig, within(0), absent).await, Ok(None));
    let timed_out = WaitError::TimedOut { last_seen: Some(None), failing: None };
    assert_eq!(await_a(&rig, within(0), present).await, Err(timed_out));
    rig.link(Link::Down);
    assert!(matches!(await_a(&rig, within(0), absent).await, Err(WaitError::Source(_))));
}

#[tokio::test(start_paused = true)]
async fn a_refused_first_list_ends_the_wait_and_other_failures_are_retried() {
    let rig = Rig::new();
    let [busy, denied] = [Reason::Unavailable, Reason::Denied].map(|reason| SourceError::new(reason, "no"));
    rig.source.list_errors.lock().extend([Some(busy), Some(denied.clone())]);
    assert_eq!(await_a(&rig, within(60), present).await, Err(WaitError::Source(denied.clone())));

    // An API server that has just started may refuse what it allowed before.
    rig.source.watch_errors.lock().push_back(Some(denied));
    assert_eq!(during(await_a(&rig, within(60), present), async { rig.put("a", 1) }).await, Ok(Some(Counter(1))));
}

#[tokio::test(start_paused = true)]
async fn a_key_without_the_namespace_that_its_kind_needs_is_refused() {
    let rig = Rig::new();
    let key = ObjectKey::new(None, "a");
    let wait = rig.informers.await_object::<Value, _>(config_maps("").resource, &key, within(1), absent);
    assert_eq!(wait.await.unwrap_err().to_string(), "ConfigMap a needs a namespace");
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_falls_far_behind_skips_to_the_current_state() {
    let rig = Rig::new();
    let last = u32::try_from(DEFAULT_QUEUE_LIMIT).unwrap() + 500;
    let mut checks = 0;
    {
        let mut wait = pin!(await_a(&rig, within(60), |counter| {
            checks += 1;
            Ok::<_, Infallible>(*counter == Some(Counter(last)))
        }));
        assert!(poll!(&mut wait).is_pending());
        for value in 0..=last {
            rig.put("a", value);
            settle().await;
        }
        assert_eq!(wait.await, Ok(Some(Counter(last))));
    }
    assert_eq!(checks, DEFAULT_QUEUE_LIMIT + 1);
}
