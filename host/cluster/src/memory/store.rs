//! The in-memory cluster's objects, and the recent changes to them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::admission::StorableObject;
use super::catalog::Catalog;
use super::validate::ValidObject;
use crate::{Clock, Decoder, Invalid, Kind, Object, ObjectKey, Pointer, Projection, Reason, SourceError, json};

/// How many changes a watch can fall behind before it must list again.
const MAX_HISTORY: usize = 100_000;

/// A field manager. Its applies to the object and to each subresource are tracked separately.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Manager {
    pub name: Arc<str>,
    pub subresource: Option<String>,
}

pub struct Change {
    pub version: u64,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Default)]
pub struct Store {
    pub catalog: Catalog,
    /// Whether a write needs its Namespace to exist.
    pub requires_namespaces: bool,
    /// The field manager whose writes are not checked against schemas.
    pub unchecked_manager: Option<String>,
    /// The JSON that manifest files last had for each object.
    pub from_files: BTreeMap<Address, Arc<str>>,
    objects: BTreeMap<Address, Object>,
    applied: BTreeMap<Address, BTreeMap<Manager, Value>>,
    uids: HashSet<String>,
    by_owner: HashMap<String, BTreeSet<Address>>,
    /// One change per version, up to the newest.
    history: VecDeque<Change>,
    version: u64,
}

impl Store {
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn in_namespace(&self, name: &str) -> impl Iterator<Item = &Address> {
        self.objects.keys().filter(move |address| address.key.namespace() == Some(name))
    }

    pub fn is_non_empty_namespace(&self, address: &Address) -> bool {
        address.is_namespace() && self.in_namespace(address.key.name()).next().is_some()
    }

    pub fn dependents(&self, owner: &str) -> Vec<Address> {
        self.by_owner.get(owner).into_iter().flatten().cloned().collect()
    }

    /// Whether any owner of the object exists.
    pub fn has_owner(&self, address: &Address) -> bool {
        self.get(address).into_iter().flat_map(owners).any(|owner| self.uids.contains(&owner))
    }

    pub fn has_one_owner(&self, address: &Address) -> bool {
        self.get(address).is_some_and(|object| owners(object).len() == 1)
    }

    pub fn last_applied(&self, address: &Address, manager: &Manager) -> Option<&Value> {
        self.applied.get(address)?.get(manager)
    }

    /// What each manager last applied to an object.
    pub fn all_applied(&self, address: &Address) -> impl Iterator<Item = &Value> {
        self.applied.get(address).into_iter().flat_map(BTreeMap::values)
    }

    pub fn set_last_applied(&mut self, address: &Address, manager: Manager, body: Value) {
        if self.objects.contains_key(address) {
            self.applied.entry(address.clone()).or_default().insert(manager, body);
        }
    }

    pub fn get(&self, address: &Address) -> Option<&Object> {
        self.objects.get(address)
    }

    /// The objects of a kind that sort after `after`, as they were at `version`.
    pub fn objects_at<'a>(
        &'a self,
        version: u64,
        kind: &'a Kind,
        after: &ObjectKey,
    ) -> Result<impl Iterator<Item = &'a Object>, SourceError> {
        let mut earlier = BTreeMap::new();
        for Change { before, after: later, .. } in self.changes_after(version)? {
            let changed = before.as_ref().or(later.as_ref());
            if let Some(object) = changed.filter(|object| object.kind().same_objects(kind) && object.key() > after) {
                earlier.entry(object.key()).or_insert(before.as_ref());
            }
        }
        let now = self.objects.range((Bound::Excluded(Address::new(kind, after)), Bound::Unbounded));
        let mut now = now.map(|(_, object)| object).take_while(|object| object.kind().same_objects(kind)).peekable();
        Ok(std::iter::from_fn(move || {
            while let Some(entry) =
                earlier.first_entry().filter(|entry| now.peek().is_none_or(|next| *entry.key() <= next.key()))
            {
                now.next_if(|next| next.key() == *entry.key());
                if let Some(object) = entry.remove() {
                    return Some(object);
                }
            }
            now.next()
        }))
    }

    pub fn changes_after(&self, version: u64) -> Result<impl Iterator<Item = &Change>, SourceError> {
        let missed = usize::try_from(self.version.saturating_sub(version)).ok();
        let first = missed.and_then(|missed| self.history.len().checked_sub(missed));
        let first = first.ok_or_else(|| SourceError::new(Reason::Expired, format!("version {version} is too old")))?;
        Ok(self.history.range(first..))
    }

    pub fn compact(&mut self) {
        self.history.clear();
    }

    pub fn put(&mut self, valid: ValidObject, clock: &Clock) -> Result<Object, Invalid> {
        let address = valid.address();
        // A manifest that was exported from a cluster keeps its UID, and another UID is another object.
        if self.get(&address).is_some_and(|old| valid.has_other_uid(old)) {
            self.remove(&address);
        }
        let before = self.get(&address).cloned();
        let object = self.preview(valid, clock)?;
        if !before.as_ref().is_some_and(|before| before.is_same_version(&object)) {
            self.objects.insert(address.clone(), object.clone());
            self.record(&address, before, Some(object.clone()));
        }
        Ok(object)
    }

    /// Like [`put`](Self::put). A new object is not parsed: its metadata is completed as text.
    pub fn put_text(&mut self, storable: &StorableObject, clock: &Clock) -> Result<Object, Invalid> {
        let StorableObject { resource, json, .. } = storable;
        let address = storable.address();
        let written = json::members(json).find(|(key, _)| key.text() == "metadata").map(|(_, metadata)| metadata);
        let Some(written) = written.filter(|_| self.get(&address).is_none()) else {
            return self.put(storable.parse()?, clock);
        };
        let mut fields: BTreeMap<_, _> =
            json::members(written).map(|(key, value)| (key.text(), (key, value))).collect();
        let fresh = format!(
            r#"{{"uid":"{}","creationTimestamp":"{}","resourceVersion":"{}","generation":1}}"#,
            self.next_uid(),
            clock.timestamp(),
            self.version + 1
        );
        let has_generation = self.catalog.counts_generations(&resource.kind);
        for (key, value) in json::members(&fresh).filter(|(key, _)| has_generation || key.text() != "generation") {
            fields.entry(key.text()).or_insert((key, value));
        }
        let mut metadata = "{".to_owned();
        for (key, value) in fields.into_values() {
            json::push_key(&mut metadata, key);
            metadata.push_str(value);
        }
        metadata.push('}');
        let mut decoder = Decoder::new(Arc::clone(resource), Projection { keep: None, managed_fields: true });
        let object = decoder.decode(&splice(json, written, &metadata));
        let object = object.map_err(|error| Invalid(error.to_string()))?;
        self.objects.insert(address.clone(), object.clone());
        self.record(&address, None, Some(object.clone()));
        Ok(object)
    }

    fn next_uid(&self) -> String {
        format!("00000000-0000-4000-8000-{:012x}", self.version + 1)
    }

    /// The object as [`put`](Self::put) would store it.
    pub fn preview(&self, valid: ValidObject, clock: &Clock) -> Result<Object, Invalid> {
        let before = self.get(&valid.address());
        let version = self.version + 1;
        let ValidObject { resource, mut body, .. } = valid;
        let old = before.map(body_of).transpose()?.unwrap_or_default();
        for (field, fresh) in [("uid", self.next_uid()), ("creationTimestamp", clock.timestamp())] {
            if body["metadata"][field].is_null() {
                body["metadata"][field] = old["metadata"].get(field).cloned().unwrap_or(fresh.into());
            }
        }
        if self.catalog.counts_generations(&resource.kind) {
            let generation = next_generation(&old, &body, self.catalog.has_status(&resource.kind));
            body["metadata"]["generation"] = generation.into();
        }

        let mut decoder = Decoder::new(resource, Projection { keep: None, managed_fields: true });
        let mut encode = |version: &str| {
            body["metadata"]["resourceVersion"] = version.into();
            decoder.decode(&body.to_string()).map_err(|error| Invalid(error.to_string()))
        };
        match before {
            Some(before) if encode(before.version())?.json() == before.json() => Ok(before.clone()),
            _ => encode(&version.to_string()),
        }
    }

    pub fn remove(&mut self, address: &Address) -> Option<Object> {
        let before = self.objects.remove(address)?;
        self.applied.remove(address);
        self.record(address, Some(before.clone()), None);
        Some(before)
    }

    fn record(&mut self, address: &Address, before: Option<Object>, after: Option<Object>) {
        if let Some(before) = &before {
            self.uids.remove(before.uid());
            for owner in owners(before) {
                if self.by_owner.get_mut(&owner).is_some_and(|owned| owned.remove(address) && owned.is_empty()) {
                    self.by_owner.remove(&owner);
                }
            }
        }
        if let Some(after) = &after {
            self.uids.insert(after.uid().to_owned());
            for owner in owners(after) {
                self.by_owner.entry(owner).or_default().insert(address.clone());
            }
        }
        self.version += 1;
        if self.history.len() == MAX_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Change { version: self.version, before, after });
    }
}

pub fn body_of(object: &Object) -> Result<Value, Invalid> {
    object.parse().map_err(|error| Invalid(format!("{object} cannot be changed: {error}")))
}

fn owners(object: &Object) -> Vec<String> {
    // A search for the key is much quicker than reading the metadata.
    if !object.json().contains("ownerReferences") {
        return Vec::new();
    }
    Pointer::from_steps(["metadata", "ownerReferences", "*", "uid"])
        .texts(object.json())
        .into_iter()
        .map(Into::into)
        .collect()
}

/// Returns the generation of `new`. It rises when deletion starts, and with a change to anything but metadata and
/// a status subresource. For a Deployment, it also rises with a change to the annotations.
fn next_generation(old: &Value, new: &Value, has_status: bool) -> u64 {
    let Some(generation) = old["metadata"]["generation"].as_u64() else {
        return new["metadata"]["generation"].as_u64().unwrap_or(1);
    };
    let mut fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(serde_json::Map::keys);
    let counts = |field: &str| !matches!(field, "metadata" | "apiVersion") && (field != "status" || !has_status);
    let differs = |field: &str| old["metadata"][field] != new["metadata"][field];
    let has_changed = fields.any(|field| counts(field) && old[field] != new[field])
        || differs("deletionTimestamp")
        || (&new["apiVersion"], &new["kind"]) == (&"apps/v1".into(), &"Deployment".into()) && differs("annotations");
    generation.saturating_add(has_changed.into())
}

/// The JSON of `object` with another `resourceVersion`.
pub fn with_version(object: &Object, version: u64) -> String {
    let json = object.json();
    let Some(old) = object.field(&metadata_field("resourceVersion")) else { return json.to_owned() };
    splice(json, old, &format!("\"{version}\""))
}

/// `text` with `new` in place of `part`, which is a slice of it.
fn splice(text: &str, part: &str, new: &str) -> String {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    [&text[..start], new, &text[start + part.len()..]].concat()
}

fn metadata_field(name: &str) -> Pointer {
    Pointer::from_steps(["metadata", name])
}
