//! Checks a history against the guarantees. It knows the cluster and the calls, and nothing of the queue's state.

use std::collections::{BTreeMap, BTreeSet};

use kubehook_capabilities::FindingResult;
use kubehook_cluster::Object;
use kubehook_informer::{Cause, Change, DeleteCause, EventKind};
use tokio::time::Instant;

use super::fake::{Behaviour, LoggedCall, REQUEUE_DELAY, THROTTLE_DELAY, finding_message, value_of};
use super::fixture::{Fixture, Setup, WAIVED_LABEL, has_finalizer};

pub const NAMES: [&str; 3] = ["a", "b", "c"];

/// What the plugin has been told about one name, and what it must still be told.
#[derive(Default)]
struct NameState {
    /// The UID of the object whose add has started, until its delete is finished.
    added: Option<String>,
    /// The version that the plugin last finished with.
    finished: Option<Object>,
    last_call: Option<LoggedCall>,
    /// The UID and the value of the last edit, until a call that shows it is finished.
    owed_edit: Option<(String, u32)>,
    /// The UID and the time of the last requeue, until a resync from then on is finished.
    owed_requeue: Option<(String, Instant)>,
}

pub struct Oracle {
    names: BTreeMap<&'static str, NameState>,
    /// Whether every version of this term has wanted adds and deletes, so that the calls form a whole sequence.
    sees_whole_lives: bool,
    /// The UIDs that had the finalizer when the cluster was last read.
    held: BTreeSet<String>,
    /// The UIDs that `on-finalize` has been called for, and whether a call has succeeded.
    finalized: BTreeMap<String, bool>,
    /// The UIDs that were outside the subscription when a version or a term began. They may keep the finalizer.
    left_out: BTreeSet<String>,
    is_new_scope: bool,
}

impl Oracle {
    pub fn new(fixture: &Fixture) -> Self {
        let mut oracle = Self {
            names: BTreeMap::new(),
            sees_whole_lives: true,
            held: BTreeSet::new(),
            finalized: BTreeMap::new(),
            left_out: BTreeSet::new(),
            is_new_scope: false,
        };
        oracle.after_term(fixture);
        oracle
    }

    /// A new term starts as after a restart.
    pub fn after_term(&mut self, fixture: &Fixture) {
        self.names = NAMES.into_iter().map(|name| (name, NameState::default())).collect();
        self.sees_whole_lives = wants_whole_lives(current(fixture));
        self.is_new_scope = true;
    }

    pub fn after_load(&mut self, fixture: &Fixture) {
        let [.., old, new] = &fixture.setups[..] else { panic!("no earlier version") };
        self.sees_whole_lives &= wants_whole_lives(new);
        self.is_new_scope = true;
        // An edit may wait inside an add, which the new version need not want.
        let may_drop_edits = !new.wants(EventKind::Update) || old.wants(EventKind::Add) && !new.wants(EventKind::Add);
        for state in self.names.values_mut() {
            state.last_call = None;
            state.owed_edit.take_if(|_| may_drop_edits);
        }
    }

    /// `before` is the object as it was, if the put was an edit.
    pub fn after_put(&mut self, fixture: &Fixture, before: Option<Object>, value: u32) {
        let Some(before) = before.filter(|before| is_delivered(current(fixture), before)) else { return };
        if self.is_backing_off(fixture, &before) {
            let shows_edit = |call: &LoggedCall| value_of(&call.event.object) == value;
            assert!(fixture.script.lock().calls.iter().any(shows_edit), "the edit of {before} waits for the backoff");
        }
        if current(fixture).wants(EventKind::Update) {
            self.state_of(&before).owed_edit = Some((before.uid().to_owned(), value));
        }
    }

    pub fn after_delete(&mut self, fixture: &Fixture, before: &Object) {
        let setup = current(fixture);
        let leads_to_call = setup.has_finalizer || setup.wants(EventKind::Delete) && !has_finalizer(before);
        if leads_to_call && is_delivered(setup, before) && self.is_backing_off(fixture, before) {
            let is_for_object = |call: &LoggedCall| call.event.object.uid() == before.uid();
            assert!(
                fixture.script.lock().calls.iter().any(is_for_object),
                "the delete of {before} waits for the backoff"
            );
        }
    }

    /// Checks the calls since the last step, and the finalizers in the cluster.
    pub async fn observe(&mut self, fixture: &Fixture) {
        for call in fixture.take_calls() {
            let setup = &fixture.setups[call.revision];
            self.check_backoff(&call);
            if call.is_finalize {
                self.check_finalize(&call, setup);
            } else {
                check_wanted(&call, setup);
                self.check_finalizer_order(&call, setup);
                self.check_sequence(&call);
            }
            self.record(call, setup);
        }

        let mut held = BTreeSet::new();
        let is_new_scope = std::mem::take(&mut self.is_new_scope);
        for name in NAMES {
            let live = fixture.get(name).await;
            held.extend(live.iter().filter(|live| has_finalizer(live)).map(|live| live.uid().to_owned()));
            let left_out = live.iter().filter(|live| is_new_scope && !current(fixture).selects(live));
            self.left_out.extend(left_out.map(|live| live.uid().to_owned()));
            // Nothing more is owed for an object that has gone or left the subscription.
            let uid = live.as_ref().filter(|live| is_delivered(current(fixture), live)).map(Object::uid);
            let state = self.names.get_mut(name).unwrap();
            state.owed_edit.take_if(|(owed, _)| Some(owed.as_str()) != uid);
            state.owed_requeue.take_if(|(owed, _)| Some(owed.as_str()) != uid);
        }
        for released in self.held.difference(&held) {
            assert_eq!(self.finalized.get(released), Some(&true), "{released} was released before it was finalized");
        }
        self.held = held;
    }

    /// Call this once the plugin has succeeded at everything.
    pub async fn check_end(&self, fixture: &Fixture) {
        let setup = current(fixture);
        let pending = fixture.queue.pending();
        assert_eq!((pending.due, pending.failing, fixture.queue.stats().queued), (0, 0, 0), "work is left");

        for (name, state) in &self.names {
            assert_eq!(state.owed_edit, None, "an update of {name} was lost");
            assert_eq!(state.owed_requeue, None, "a requeue of {name} was lost");
            let live = fixture.get(name).await;
            let selected = live.as_ref().filter(|live| setup.selects(live));
            if self.sees_whole_lives && !selected.is_some_and(|live| self.finalized.contains_key(live.uid())) {
                assert_eq!(state.added.as_deref(), selected.map(Object::uid), "an add or a delete of {name} was lost");
            }
            let is_handled = |live: &&Object| selected.is_some() || !self.left_out.contains(live.uid());
            if let Some(live) = live.as_ref().filter(is_handled).filter(|_| setup.has_finalizer) {
                assert!(!live.is_terminating(), "{live} is still terminating");
                assert_eq!(has_finalizer(live), selected.is_some(), "the finalizer of {live}");
            }
            check_findings(fixture, name, selected, state);
        }
    }

    /// Whether the object's last call is to be repeated, with nothing but its backoff in the way.
    fn is_backing_off(&mut self, fixture: &Fixture, object: &Object) -> bool {
        let is_retried = |call: &LoggedCall| {
            call.event.object.uid() == object.uid()
                && !call.is_finished()
                && call.behaviour != Behaviour::Throttle
                && !matches!(call.event.change, Change::Delete { .. })
        };
        // A retry can fall due just before the step's change, and then asks for a delay that holds through it.
        let is_throttled =
            |call: &LoggedCall| call.behaviour == Behaviour::Throttle && call.name() == object.key().name();
        !fixture.is_paused()
            && !fixture.script.lock().calls.iter().any(is_throttled)
            && fixture.queue.stats().dropped_unseen == 0
            && self.state_of(object).last_call.as_ref().is_some_and(is_retried)
    }

    fn check_backoff(&mut self, call: &LoggedCall) {
        let may_have_dropped = !self.sees_whole_lives;
        let Some(last) = &self.state_of(&call.event.object).last_call else { return };
        // A delete that the plugin does not want ends a backoff.
        if last.is_finished()
            || last.revision != call.revision
            || last.is_finalize
            || call.is_finalize
            || may_have_dropped
        {
            return;
        }
        assert!(call.attempt > last.attempt, "the attempts started again: {call:?} after {last:?}");
        if last.behaviour == Behaviour::Throttle {
            assert!(call.started >= last.started + THROTTLE_DELAY, "a throttled call was retried early: {call:?}");
        }
    }

    fn check_finalize(&mut self, call: &LoggedCall, setup: &Setup) {
        let object = &call.event.object;
        assert!(setup.has_finalizer, "{call:?} without a finalizer");
        let has_left = call.event.delete_cause.is_some_and(|cause| cause != DeleteCause::Unsubscribed);
        assert!(
            has_left || call.live.as_ref().is_none_or(Object::is_terminating),
            "a live object was finalized: {call:?}"
        );
        *self.finalized.entry(object.uid().to_owned()).or_default() |= call.has_succeeded();
    }

    fn check_finalizer_order(&self, call: &LoggedCall, setup: &Setup) {
        if !setup.has_finalizer {
            return;
        }
        let object = &call.event.object;
        match call.event.change {
            _ if call.event.delete_cause == Some(DeleteCause::Unsubscribed) => {}
            Change::Delete { .. } => {
                assert_eq!(self.finalized.get(object.uid()), Some(&true), "not finalized: {call:?}")
            }
            _ => assert!(!object.is_terminating(), "a terminating object was not only finalized: {call:?}"),
        }
        if let (Change::Add { initial: false }, Some(live)) = (&call.event.change, &call.live) {
            assert!(has_finalizer(live) || live.is_terminating(), "an add came before the finalizer: {call:?}");
        }
    }

    /// The calls for a name are `(add (update | resync)* delete)*`, unless a finalizer takes some out.
    fn check_sequence(&mut self, call: &LoggedCall) {
        let object = &call.event.object;
        if !self.sees_whole_lives || self.finalized.contains_key(object.uid()) {
            return;
        }
        let state = self.state_of(object);
        match &call.event.change {
            Change::Add { .. } => {
                assert!(state.finished.is_none(), "a second add: {call:?}");
                assert!(state.added.as_deref().is_none_or(|uid| uid == object.uid()), "no delete before {call:?}");
            }
            Change::Update { old } => {
                // A reconciler is shown the version in which the host has added its finalizer.
                let is_old = |known: &Object| {
                    known.is_same_version(old)
                        || has_finalizer(known) && !has_finalizer(old) && value_of(old) <= value_of(known)
                };
                assert!(state.finished.as_ref().is_some_and(is_old), "wrong old: {call:?}");
            }
            Change::Resync { .. } | Change::Delete { .. } => {
                assert_eq!(state.added.as_deref(), Some(object.uid()), "no add before {call:?}");
            }
        }
    }

    fn record(&mut self, call: LoggedCall, setup: &Setup) {
        let object = &call.event.object;
        let state = self.state_of(object);
        match call.event.change {
            _ if call.is_finalize => {}
            Change::Delete { .. } if call.is_finished() => {
                state.added = None;
                state.finished = None;
                state.owed_requeue = None;
            }
            Change::Delete { .. } => {}
            _ => state.record_evaluation(&call, setup),
        }
        state.last_call = Some(call);
    }

    fn state_of(&mut self, object: &Object) -> &mut NameState {
        self.names.get_mut(object.key().name()).unwrap()
    }
}

impl NameState {
    /// Records an add, an update or a resync.
    fn record_evaluation(&mut self, call: &LoggedCall, setup: &Setup) {
        let object = &call.event.object;
        self.added = Some(object.uid().to_owned());
        if !call.is_finished() {
            return;
        }
        self.finished = Some(object.clone());
        self.owed_edit.take_if(|(_, value)| *value <= value_of(object));
        // Any call of a reconciler stands for a resync.
        let is_resync = setup.is_reconciler() || matches!(call.event.change, Change::Resync { .. });
        self.owed_requeue.take_if(|(_, due)| is_resync && *due <= call.started);
        if call.asks_for_requeue() && call.live.as_ref().is_some_and(|live| live.is_same_version(object)) {
            self.owed_requeue = Some((object.uid().to_owned(), call.started + REQUEUE_DELAY));
        }
    }
}

fn current(fixture: &Fixture) -> &Setup {
    fixture.setups.last().unwrap()
}

fn wants_whole_lives(setup: &Setup) -> bool {
    setup.wants(EventKind::Add) && setup.wants(EventKind::Delete)
}

/// Whether the plugin can get an update or a resync of this object.
fn is_delivered(setup: &Setup, object: &Object) -> bool {
    setup.selects(object) && !setup.events.is_empty() && !object.is_terminating()
}

fn check_wanted(call: &LoggedCall, setup: &Setup) {
    let is_wanted = match call.event.change {
        Change::Resync { cause: Cause::Requeue } => true,
        Change::Resync { cause: Cause::Reload } if setup.is_reconciler() => true,
        Change::Resync { cause: Cause::Reload } if setup.is_policy => !setup.events.is_empty(),
        ref change => setup.wants(change.kind()),
    };
    assert!(is_wanted, "the plugin did not ask for {call:?}");
}

/// A finding exists only for an object that a policy gets events for, and follows the object if it gets them all.
fn check_findings(fixture: &Fixture, name: &str, selected: Option<&Object>, state: &NameState) {
    let setup = current(fixture);
    let evaluation = fixture.findings.all().into_iter().find(|evaluation| evaluation.object.key().name() == name);
    let can_have_findings = setup.is_policy && (!setup.events.is_empty() || setup.has_finalizer);
    let Some(live) = selected.filter(|_| can_have_findings) else {
        return assert!(evaluation.is_none(), "a finding outlived its object or subscription: {evaluation:?}");
    };
    assert!(evaluation.iter().all(|evaluation| evaluation.object.uid() == live.uid()), "{evaluation:?}");

    let follows_changes = setup.wants(EventKind::Add) && setup.wants(EventKind::Update) && !live.is_terminating();
    if follows_changes && state.last_call.as_ref().is_some_and(LoggedCall::has_succeeded) {
        let results = evaluation.iter().flat_map(|evaluation| &evaluation.results);
        let found: Vec<_> = results.map(|result| (result.finding.message.clone(), result.result())).collect();
        let result = if live.label(WAIVED_LABEL).is_some() { FindingResult::Skip } else { FindingResult::Fail };
        assert_eq!(found, [(finding_message(fixture.setups.len() - 1, live), result)], "the findings on {live}");
    }
}
