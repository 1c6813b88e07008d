//! Checks the calls that one handler gets, knowing only the promises and what the cache held.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use kubehook_informer::cluster::Object;
use kubehook_informer::{Change, Event, Outcome, QueueStats};
use tokio::time::Instant;

#[derive(Default)]
struct Name {
    /// The UID of the object that the handler has seen, until a call for its delete ends.
    seen: Option<String>,
    finished: Option<Object>,
    /// The last call, if it is to be repeated, and not before when.
    retry: Option<(Change, Instant)>,
    failures: u32,
    /// Whether the cache has changed or dropped the object since its last call started.
    has_changed: bool,
    /// Whether its changes may have merged into a retry.
    has_failed: bool,
    cached: Option<Object>,
    /// The highest version that was ever cached.
    newest: u64,
    /// Versions that were in the cache, and that no call has shown or passed over yet.
    owed: VecDeque<Object>,
}

impl Name {
    /// Whether a failed call must still wait. A change ends the wait, except that of a delete.
    fn is_backing_off(&self) -> bool {
        let is_unchanged = !self.has_changed && self.is_cached();
        self.retry.as_ref().is_some_and(|(_, due)| *due > Instant::now()) && (is_unchanged || self.is_delete_failing())
    }

    fn is_delete_failing(&self) -> bool {
        matches!(self.retry, Some((Change::Delete { .. }, _)))
    }

    /// Whether the cache holds the object that the handler has seen.
    fn is_cached(&self) -> bool {
        self.cached.as_ref().is_some_and(|cached| Some(cached.uid()) == self.seen.as_deref())
    }
}

pub struct Witness {
    limit: usize,
    was_full: bool,
    names: BTreeMap<String, Name>,
    /// The running calls, by name.
    calls: BTreeMap<String, Event>,
    /// Two informers may be at different versions.
    switched_informers: bool,
    has_resubscribed: bool,
    /// The versions that the cache got in a step in which it listed again.
    relisted: BTreeSet<u64>,
}

fn version(object: &Object) -> u64 {
    object.version().parse().unwrap()
}

impl Witness {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            was_full: false,
            names: BTreeMap::new(),
            calls: BTreeMap::new(),
            switched_informers: false,
            has_resubscribed: false,
            relisted: BTreeSet::new(),
        }
    }

    pub fn observe(&mut self, mut cached: BTreeMap<String, Object>, stats: QueueStats, has_relisted: bool) {
        // A burst after a resume can fill the queue and shrink it again, but then it has counted that.
        self.was_full |=
            stats.queued >= self.limit || stats.dropped_unseen > 0 || self.limit < 1000 && stats.merged > 0;
        assert!(
            self.limit < 1000 || stats.dropped_unseen + stats.shrunk_deletes == 0,
            "dropped below the limit: {stats:?}"
        );
        // Past the limit, a name adds at most the delete of what was seen, and an add or an update.
        assert!(stats.queued <= self.limit + 3 * super::NAMES.len(), "unbounded: {stats:?}");
        for text in super::NAMES {
            let (name, now) = (self.names.entry(text.to_owned()).or_default(), cached.remove(text));
            if let Some(newer) = now.as_ref().filter(|now| version(now) > name.newest) {
                name.newest = version(newer);
                self.relisted.extend(has_relisted.then_some(name.newest));
                name.owed.push_back(newer.clone());
            }
            name.has_changed |= name.is_cached() && name.cached.as_ref().map(version) != now.as_ref().map(version);
            name.cached = now;
        }
    }

    pub fn reloaded(&mut self) {
        self.names.values_mut().filter_map(|name| name.retry.as_mut()).for_each(|(_, due)| *due = Instant::now());
    }

    pub fn resubscribed(&mut self, hidden: Option<&str>, switched_informers: bool) {
        self.switched_informers |= switched_informers;
        self.has_resubscribed = true;
        if let Some(name) = hidden.and_then(|hidden| self.names.get_mut(hidden)) {
            name.owed.clear();
        }
    }

    /// Promise 6: only a name's own backoff or running call can hold back its calls.
    pub fn nothing_is_due(&self) {
        for (text, name) in
            self.names.iter().filter(|(text, name)| !name.is_backing_off() && !self.calls.contains_key(*text))
        {
            let known = name.finished.as_ref();
            assert_eq!(known.map(version), name.cached.as_ref().map(version), "{text} is held back");
        }
    }

    pub fn start(&mut self, event: Event, attempt: u32, stats: QueueStats) {
        let (object, name) = (&event.object, self.names.get_mut(event.object.key().name()).unwrap());
        let is_delete_failing = matches!(name.retry, Some((Change::Delete { .. }, _)));
        assert!(!is_delete_failing || matches!(event.change, Change::Delete { .. }), "a failing delete was overtaken");

        // Promise 6.
        assert_eq!(attempt, name.failures + 1, "{event:?}");
        // The cache does not show the delete of an object that has come back, or that a new filter withdrew again.
        let is_new_delete =
            matches!(event.change, Change::Delete { .. }) && (!name.is_delete_failing() || self.has_resubscribed);
        assert!(!name.is_backing_off() || is_new_delete, "retried before its backoff: {event:?}");
        name.has_changed = false;

        // Promise 3.
        let retried_add = matches!(name.retry, Some((Change::Add { .. }, _)));
        match &event.change {
            Change::Add { .. } => assert!(name.seen.is_none() || retried_add, "a second add: {event:?}"),
            Change::Update { old } => {
                assert!(name.finished.as_ref().is_some_and(|known| known.is_same_version(old)), "wrong old: {event:?}");
            }
            Change::Resync { .. } => assert!(
                name.finished.as_ref().is_some_and(|known| known.is_same_version(object)),
                "a resync with news: {event:?}"
            ),
            Change::Delete { .. } => assert!(name.seen.is_some(), "a delete without an add: {event:?}"),
        }
        assert_eq!(
            name.seen.get_or_insert_with(|| object.uid().to_owned()),
            object.uid(),
            "another object without a delete: {event:?}"
        );
        if let (Change::Update { old }, false) = (&event.change, self.switched_informers) {
            assert!(version(old) < version(object), "out of order: {event:?}");
        }

        // Promise 4.
        let is_relisted = self.relisted.contains(&version(object));
        let may_be_merged = self.was_full || name.has_failed || is_relisted || self.switched_informers;
        assert!(!event.merged || may_be_merged, "merged with no cause: {event:?}");
        let is_update = matches!(event.change, Change::Update { .. });
        assert!(event.merged || !is_relisted || !is_update, "a relist's update is not merged: {event:?}");
        let is_delete = matches!(event.change, Change::Delete { .. });
        while !self.switched_informers
            && let Some(owed) = name.owed.pop_front_if(|owed| version(owed) <= version(object))
        {
            let dropped_unseen = stats.dropped_unseen > 0 && (owed.uid() != object.uid() || !is_delete);
            assert!(
                owed.is_same_version(object) && !is_delete || event.merged || dropped_unseen,
                "{owed:?} was passed over by {event:?}"
            );
        }

        // Promise 2.
        let overlapped = self.calls.insert(object.key().name().to_owned(), event);
        assert!(overlapped.is_none(), "two calls at once for one name: {overlapped:?}");
    }

    pub fn finish(&mut self, name: &str, outcome: Outcome, delay: Option<Duration>) {
        let event = self.calls.remove(name).unwrap();
        let name = self.names.get_mut(event.object.key().name()).unwrap();
        assert_eq!(delay.is_some(), outcome == Outcome::Retry);
        name.retry = delay.map(|delay| (event.change.clone(), Instant::now() + delay));
        match (delay, event.change) {
            (Some(_), _) => (name.failures, name.has_failed) = (name.failures + 1, true),
            (None, Change::Delete { .. }) => (name.seen, name.finished, name.failures) = (None, None, 0),
            (None, _) => (name.finished, name.failures) = (Some(event.object), 0),
        }
    }

    /// The world that the handler has built from its calls.
    pub fn ends_equal_to(&self, cluster: &BTreeMap<String, Object>, poisoned: Option<&str>) {
        for (text, name) in self.names.iter().filter(|(text, _)| Some(text.as_str()) != poisoned) {
            let delete_was_dropped = self.limit < 1000 && matches!(name.retry, Some((Change::Delete { .. }, _)));
            let held = name
                .seen
                .as_ref()
                .filter(|_| !delete_was_dropped)
                .map(|uid| (uid.as_str(), name.finished.as_ref().map(version)));
            assert_eq!(held, cluster.get(text).map(|object| (object.uid(), Some(version(object)))), "{text}");
        }
    }
}
