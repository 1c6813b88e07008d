//! The namespaces that a `namespaceSelector` selects, kept current by the shared informer of Namespaces.
//!
//! - A namespace whose Namespace is not cached yet is not selected.
//! - A selected namespace stays selected when its Namespace is deleted. The deletes of its objects come through
//!   another watch, which may be behind.
//! - Among manifests a Namespace may be missing for good. Only its name is known then, and [`IfUnknown`] decides a
//!   selector that needs another label.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{
    Clock, FieldSelector, Kind, LabelSelector, Object, ObjectKey, Projection, Query, Reason, Resource, SourceError,
};
use kubehook_informer::{CacheChange, CacheRange, ChangeListener, Informer, Informers, KeyFilter};
use parking_lot::{Mutex, RwLock};

/// The label in which the API server repeats a Namespace's name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// A deleted namespace stays selected for this long, and after that for as long as it has cached objects.
const KEEP_DELETED: Duration = Duration::from_secs(60 * 60);

type OnChange = Box<dyn Fn(&str) + Send>;

/// What a selector makes of a namespace that has no Namespace among the manifests, if its name does not decide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnknown {
    /// The namespace is selected, so that a subscription leaves no object unevaluated.
    Select,
    /// The namespace is not selected, so that a waiver hides no finding.
    Reject,
}

/// The namespaces that one selector selects now.
pub struct NamespaceSelection {
    informer: Informer,
    clock: Clock,
    verdicts: Arc<Verdicts>,
    on_change: Arc<Mutex<Option<OnChange>>>,
    _listener: ChangeListener,
}

/// The part of a selection that a key filter reads. It never locks a cache, since filters run under those locks.
struct Verdicts {
    selector: LabelSelector,
    /// `None` if every namespace has a Namespace.
    if_unknown: Option<IfUnknown>,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    /// The namespaces for which the name alone gives the wrong answer, and the deleted ones that stay selected.
    known: HashMap<String, Verdict>,
    /// The deleted namespaces, oldest first.
    deleted: VecDeque<(SystemTime, String)>,
    /// Set while the cache is first read: the namespaces that have changed meanwhile.
    changed_at_start: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Selected,
    Rejected,
    DeletedAt(SystemTime),
}

/// The shared informer of the Namespaces' metadata. A host that is confined to one namespace watches only that.
pub fn namespace_informer(informers: &Informers, confined_to: Option<&str>) -> Result<Informer, SourceError> {
    let kind = Kind::new("v1", "Namespace").map_err(|error| SourceError::new(Reason::Invalid, error.to_string()))?;
    let resource = Resource { kind, plural: "namespaces".to_owned(), namespaced: false };
    Ok(informers.informer(Query {
        fields: confined_to.map(FieldSelector::name).unwrap_or_default(),
        projection: Projection::metadata_only(),
        ..Query::all(Arc::new(resource))
    }))
}

impl NamespaceSelection {
    /// Follows `selector` on the Namespaces of `informer`. `contents` are the caches of the namespaces' objects.
    pub fn new(
        selector: LabelSelector,
        if_unknown: IfUnknown,
        informer: Informer,
        contents: Vec<Informer>,
        informers: &Informers,
    ) -> Self {
        let clock = informers.clock().clone();
        let verdicts = Arc::new(Verdicts {
            selector,
            if_unknown: informers.source().may_lack_namespaces().then_some(if_unknown),
            table: RwLock::new(Table { changed_at_start: Some(BTreeSet::new()), ..Table::default() }),
        });
        let on_change = Arc::<Mutex<Option<OnChange>>>::default();
        let listener = Listener {
            verdicts: Arc::clone(&verdicts),
            on_change: Arc::clone(&on_change),
            contents,
            clock: clock.clone(),
        };
        let listener = informer.on_change(move |change| listener.apply(change));
        verdicts.start(&informer.list());
        Self { informer, clock, verdicts, on_change, _listener: listener }
    }

    /// The informer of the Namespaces. Until it has synced, the selection is incomplete.
    pub fn informer(&self) -> &Informer {
        &self.informer
    }

    /// Whether the selector matches this Namespace.
    pub fn matches(&self, namespace: &Object) -> bool {
        self.verdicts.selector.matches(namespace)
    }

    /// Whether the object with this key is in a selected namespace.
    pub fn covers(&self, key: &ObjectKey) -> bool {
        self.verdicts.covers(key)
    }

    /// [`covers`](Self::covers) as a filter, which follows the Namespaces for as long as the selection lives.
    pub fn key_filter(&self) -> KeyFilter {
        let verdicts = Arc::clone(&self.verdicts);
        Arc::new(move |key| verdicts.covers(key))
    }

    /// Calls `on_change`, in place of any earlier one, with each namespace that enters or leaves the selection.
    ///
    /// It runs while the cache of the Namespaces is locked, so it must be quick, and must not read that cache.
    pub fn on_change(&self, on_change: impl Fn(&str) + Send + 'static) {
        *self.on_change.lock() = Some(Box::new(on_change));
    }

    /// Waits until every other selection has taken the last change of a Namespace too.
    pub fn wait_for_others(&self) {
        // The selections are updated one after another under the cache's lock, which this call takes.
        self.informer.size();
    }

    /// Selects a namespace that was covered before this selection began, if its Namespace has been deleted.
    pub fn keep_if_deleted(&self, name: &str) {
        let is_missing = || self.informer.has_synced() && self.informer.get(None, name).is_none();
        if !is_missing() {
            return;
        }
        let now = self.clock.date();
        self.verdicts.table.write().mark_deleted(name, now);
        // The listener may have rejected a new Namespace of that name just before the mark.
        if let Some(recreated) = self.informer.get(None, name) {
            let mut table = self.verdicts.table.write();
            if table.known.get(name) == Some(&Verdict::DeletedAt(now)) {
                self.verdicts.record(&mut table, &recreated);
            }
        }
    }

    /// Takes over the deleted namespaces of the selection that this one replaces.
    pub fn inherit(&self, replaced: &Self) {
        let table = replaced.verdicts.table.read();
        let deleted = table.known.iter().filter(|(_, verdict)| matches!(verdict, Verdict::DeletedAt(_)));
        let names: Vec<String> = deleted.map(|(name, _)| name.clone()).collect();
        drop(table);
        names.iter().for_each(|name| self.keep_if_deleted(name));
    }
}

impl Verdicts {
    fn covers(&self, key: &ObjectKey) -> bool {
        key.namespace().is_some_and(|name| self.selects(&self.table.read(), name))
    }

    fn selects(&self, table: &Table, name: &str) -> bool {
        table.known.get(name).map_or_else(|| self.selects_by_name(name), |verdict| *verdict != Verdict::Rejected)
    }

    fn selects_by_name(&self, name: &str) -> bool {
        self.if_unknown.is_some_and(|if_unknown| {
            self.selector.matches_known_label(NAME_LABEL, name).unwrap_or(if_unknown == IfUnknown::Select)
        })
    }

    fn start(&self, namespaces: &[Object]) {
        let mut table = self.table.write();
        let changed = table.changed_at_start.take().unwrap_or_default();
        for namespace in namespaces.iter().filter(|namespace| !changed.contains(namespace.key().name())) {
            self.record(&mut table, namespace);
        }
    }

    fn record(&self, table: &mut Table, namespace: &Object) {
        let name = namespace.key().name();
        match self.selector.matches(namespace) {
            is_match if is_match == self.selects_by_name(name) => table.known.remove(name),
            true => table.known.insert(name.to_owned(), Verdict::Selected),
            false => table.known.insert(name.to_owned(), Verdict::Rejected),
        };
    }

    /// Takes one change of a Namespace, and returns whether its namespace has entered or left the selection.
    fn apply(&self, name: &str, change: CacheChange<'_>, now: SystemTime) -> bool {
        let mut table = self.table.write();
        if let Some(changed) = &mut table.changed_at_start {
            changed.insert(name.to_owned());
        }
        let was_selected = self.selects(&table, name);
        match change.new {
            Some(namespace) => self.record(&mut table, namespace),
            None if change.old.is_some_and(|old| self.selector.matches(old)) => table.mark_deleted(name, now),
            None => drop(table.known.remove(name)),
        }
        was_selected != self.selects(&table, name)
    }
}

impl Table {
    fn mark_deleted(&mut self, name: &str, now: SystemTime) {
        self.known.insert(name.to_owned(), Verdict::DeletedAt(now));
        self.deleted.push_back((now, name.to_owned()));
    }

    /// Takes the next namespace that was deleted longer than [`KEEP_DELETED`] ago, and has not come back.
    fn pop_expired(&mut self, now: SystemTime) -> Option<String> {
        loop {
            let (since, name) = self.deleted.pop_front_if(|(since, _)| *since + KEEP_DELETED <= now)?;
            if self.known.get(&name) == Some(&Verdict::DeletedAt(since)) {
                return Some(name);
            }
        }
    }
}

/// Applies each change of a Namespace to one selection.
struct Listener {
    verdicts: Arc<Verdicts>,
    on_change: Arc<Mutex<Option<OnChange>>>,
    contents: Vec<Informer>,
    clock: Clock,
}

impl Listener {
    fn apply(&self, change: CacheChange<'_>) {
        let Some(name) = change.versions().next().map(|namespace| namespace.key().name()) else { return };
        let now = self.clock.date();
        if self.verdicts.apply(name, change, now)
            && let Some(on_change) = &*self.on_change.lock()
        {
            on_change(name);
        }
        self.forget_expired(now);
    }

    fn forget_expired(&self, now: SystemTime) {
        let table = &self.verdicts.table;
        loop {
            // The table must be unlocked before a cache is read.
            let Some(name) = table.write().pop_expired(now) else { return };
            let range = CacheRange { namespace: Some(&name), ..CacheRange::default() };
            let has_objects = |cache: &Informer| cache.page(range, 1, |_| true).is_ok_and(|page| !page.is_empty());
            if self.contents.iter().any(has_objects) {
                table.write().mark_deleted(&name, now);
            } else {
                table.write().known.remove(&name);
            }
        }
    }
}

#[cfg(test)]
mod tests;
