//! The progress of one object name.

use std::sync::Arc;
use std::time::SystemTime;

use kubehook_cluster::{Extent, FieldSelector, LabelSelector, Object, ObjectKey, Query};

use crate::event::DeleteCause;

/// What a handler has finished with for one name, and what it has still to be told.
#[derive(Clone, Debug)]
pub struct Record {
    /// The namespace and name.
    pub key: ObjectKey,
    /// The objects that have had this name, oldest first. All but the last have a deletion. With none, the handler
    /// has finished with the name.
    pub lifetimes: Vec<Lifetime>,
    /// Set while the subscription does not cover the name.
    pub dormant: Option<Dormant>,
}

/// One object, from the version that the handler knows to its deletion.
#[derive(Clone, Debug)]
pub struct Lifetime {
    /// The last version that was handled, or the version of the unfinished add.
    pub object: Object,
    /// Whether the add has been handled.
    pub stage: Stage,
    /// The first change after `object`.
    pub next: NextChange,
    /// The unfinished delete.
    pub deletion: Option<Deletion>,
}

/// How far the handler has got with an object's add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The handler has finished with the add.
    Handled,
    /// An initial add is due.
    InitialAdd,
    /// An add that is not initial is due.
    Add {
        /// The add stands for several changes.
        merged: bool,
    },
}

/// The first change after a version. An update to exactly that change's version is not a merged one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextChange {
    /// There has been none.
    None,
    /// The change has this version.
    At(Box<str>),
    /// There may have been any number.
    Unknown,
}

/// A delete that the handler has not finished.
#[derive(Clone, Debug)]
pub struct Deletion {
    /// The object's last known state.
    pub object: Object,
    /// The deletion itself was not seen.
    pub final_state_unknown: bool,
    /// Why the object has left.
    pub cause: DeleteCause,
}

/// Marks a record that is kept in case the subscription covers its name again.
#[derive(Clone, Debug)]
pub struct Dormant {
    /// The selectors that last matched the object.
    pub selectors: Arc<Selectors>,
    /// When the record was first found dormant.
    pub since: Option<SystemTime>,
}

/// The selectors of a subscription's watches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selectors {
    /// The label selector.
    pub labels: LabelSelector,
    /// The field selector.
    pub fields: FieldSelector,
}

impl Record {
    pub(crate) fn empty(key: ObjectKey) -> Self {
        Self { key, lifetimes: Vec::new(), dormant: None }
    }

    /// The object that has not been deleted, as far as the record knows.
    pub(crate) fn alive(&mut self) -> Option<&mut Lifetime> {
        self.lifetimes.last_mut().filter(|lifetime| lifetime.deletion.is_none())
    }

    /// Notes that the object may have changed in ways that the record will not be told.
    pub(crate) fn lose_history(&mut self) {
        if let Some(alive) = self.alive().filter(|alive| alive.next == NextChange::None) {
            alive.next = NextChange::Unknown;
        }
    }
}

impl Lifetime {
    /// An object that has not changed since this version.
    pub fn new(object: Object, stage: Stage) -> Self {
        Self { object, stage, next: NextChange::None, deletion: None }
    }

    /// Ends the lifetime of an object whose deletion was not seen.
    pub(crate) fn infer_deletion(&mut self, cause: DeleteCause) {
        self.deletion = Some(Deletion { object: self.object.clone(), final_state_unknown: true, cause });
    }
}

impl Selectors {
    pub(crate) fn of(query: &Query) -> Self {
        Self { labels: query.labels.clone(), fields: query.fields.clone() }
    }

    /// What it means when a watch with these selectors reports a delete.
    pub(crate) fn delete_cause(&self) -> DeleteCause {
        if self.labels.is_empty() && self.fields.is_empty() { DeleteCause::Deleted } else { DeleteCause::Unmatched }
    }

    /// Whether an object that matched `earlier` is sure to match these selectors. If it is then missing from the
    /// cache, the object has changed or gone, and the selectors are not the reason.
    pub(crate) fn still_match(&self, earlier: &Self, object: &Object) -> bool {
        let has_labels = object.extent() != Extent::Identity;
        let labels_match =
            self.labels == earlier.labels || self.labels.is_empty() || has_labels && self.labels.matches(object);
        // A cache need not keep the fields that it selects by.
        labels_match && (self.fields == earlier.fields || self.fields.is_empty())
    }
}
