//! Converts between one name's queue entries and its [`Record`](crate::Record).

use kubehook_cluster::{CachedObject, Object};

use super::backlog::{AddOrigin, Delta, DeltaKind};
use super::context::QueueContext;
use super::object_state::ObjectState;
use crate::event::{DeleteCause, EventKind};
use crate::filter::EventFilter;
use crate::progress::{Deletion, Lifetime, NextChange, Stage};

/// The lifetimes of a name's record. `running` is the change that the handler is being called for.
pub fn lifetimes_of(state: &ObjectState, running: Option<&Delta>) -> Vec<Lifetime> {
    let mut lifetimes = Vec::with_capacity(1);
    let mut current = match &state.finished {
        Some(finished) => Some(Lifetime::new(finished.open(), Stage::Handled)),
        None => state.reserved_add().map(|object| Lifetime::new(object.open(), Stage::InitialAdd)),
    };
    for delta in running.into_iter().chain(state.deltas()) {
        match delta.kind {
            DeltaKind::Add { initial, origin } => {
                let stage = match (origin, initial) {
                    (AddOrigin::Handled, _) => Stage::Handled,
                    (_, true) => Stage::InitialAdd,
                    (_, false) => Stage::Add { merged: delta.merged },
                };
                current = Some(Lifetime::new(delta.object.clone(), stage));
            }
            DeltaKind::Update { .. } => current.iter_mut().for_each(|current| add_update(current, delta)),
            DeltaKind::Delete { final_state_unknown, cause } => {
                // An add that failed has merged into this delete.
                let seen = || state.seen().filter(|_| lifetimes.is_empty()).map(CachedObject::open);
                let Some(mut ended) = current.take().or_else(|| Some(Lifetime::new(seen()?, Stage::Handled))) else {
                    continue;
                };
                if delta.merged {
                    ended.next = NextChange::Unknown;
                }
                ended.deletion = Some(Deletion { object: delta.object.clone(), final_state_unknown, cause });
                lifetimes.push(ended);
            }
        }
    }
    // With nothing queued, the handler is done with the newest version, even if its filter left that change out.
    if let (Some(current), Some(latest)) = (&mut current, &state.latest)
        && current.stage == Stage::Handled
        && current.next == NextChange::None
    {
        current.object = latest.open();
    }
    lifetimes.extend(current);
    lifetimes
}

fn add_update(lifetime: &mut Lifetime, update: &Delta) {
    if let Some(old) = &update.old {
        lifetime.object = old.clone();
    }
    if lifetime.next == NextChange::None {
        lifetime.next =
            if update.merged { NextChange::Unknown } else { NextChange::At(update.object.version().into()) };
    }
}

/// Queues the events that take a handler from a name's lifetimes to what the cache holds under that name.
pub struct Restore<'a> {
    pub state: &'a mut ObjectState,
    pub filter: &'a EventFilter,
    pub context: &'a mut QueueContext,
}

impl Restore<'_> {
    /// `cause` is that of a delete that has to be inferred.
    pub fn run(mut self, lifetimes: Vec<Lifetime>, cached: Option<&Object>, cause: DeleteCause) {
        self.state.latest = cached.map(Object::as_cached).cloned();
        let mut is_cached_known = false;
        for mut lifetime in lifetimes {
            let current = cached.filter(|cached| lifetime.deletion.is_none() && cached.uid() == lifetime.object.uid());
            if let Some(current) = current {
                is_cached_known = true;
                self.queue_existing(lifetime, current);
                continue;
            }
            if lifetime.deletion.is_none() {
                lifetime.infer_deletion(cause);
            }
            self.queue_gone(lifetime);
        }
        if let Some(new) = cached.filter(|_| !is_cached_known) {
            self.add(new, false, AddOrigin::Unfinished, true);
        }
    }

    fn queue_existing(&mut self, Lifetime { object, stage, next, .. }: Lifetime, current: &Object) {
        let has_changed = !object.is_same_version(current);
        match stage {
            Stage::Handled => self.add(current, true, AddOrigin::Handled, false),
            Stage::InitialAdd => self.add(current, true, AddOrigin::Unfinished, false),
            Stage::Add { merged } => {
                self.add(current, false, AddOrigin::Unfinished, merged || has_changed);
                if self.filter.wants(EventKind::Add) {
                    return;
                }
            }
        }
        if has_changed {
            self.update(&object, current, next != NextChange::At(current.version().into()));
        }
    }

    fn queue_gone(&mut self, Lifetime { object, stage, next, deletion }: Lifetime) {
        let Some(Deletion { object: last, final_state_unknown, cause }) = deletion else { return };
        let is_last_better = object.is_partial() && !last.is_partial();
        let added = if is_last_better { &last } else { &object };
        match stage {
            Stage::Handled => self.state.finished = Some(object.as_cached().clone()),
            Stage::InitialAdd => self.add(added, true, AddOrigin::Unfinished, is_last_better),
            Stage::Add { merged } => self.add(added, false, AddOrigin::Unfinished, merged || is_last_better),
        }
        // The last state would be lost inside a delete that the handler does not get.
        if matches!(next, NextChange::At(_)) && !final_state_unknown && !self.filter.wants(EventKind::Delete) {
            self.update(&object, &last, true);
        }
        let merged = matches!(next, NextChange::At(_));
        self.push(DeltaKind::Delete { final_state_unknown, cause }, last, None, merged);
    }

    fn add(&mut self, object: &Object, initial: bool, origin: AddOrigin, merged: bool) {
        self.push(DeltaKind::Add { initial, origin }, object.clone(), None, merged);
    }

    fn update(&mut self, old: &Object, new: &Object, merged: bool) {
        // The caller holds a whole list, whose objects would each keep their plain text once they are read.
        if self.filter.wants(EventKind::Update) && self.filter.is_relevant(old, &new.as_cached().open()) {
            self.push(DeltaKind::Update { is_relevant: true }, new.clone(), Some(old.clone()), merged);
        }
    }

    fn push(&mut self, kind: DeltaKind, object: Object, old: Option<Object>, merged: bool) {
        let sequence = self.context.schedule.next_sequence();
        self.context.stats.added += 1;
        self.state.pending().backlog.append(Delta { sequence, kind, object, old, merged });
    }
}
