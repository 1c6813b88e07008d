//! The in-memory cluster's objects, and the recent changes to them.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use super::admit::{Admitted, Catalog};
use crate::{Clock, Decoder, Invalid, Kind, Object, ObjectKey, Pointer, Projection, Reason, SourceError};

/// How many changes a watch can fall behind before it must list again.
const HISTORY: usize = 100_000;

/// Where an object is stored. All versions of a kind share their objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    group: String,
    kind: String,
    key: ObjectKey,
}

impl Address {
    pub fn new(kind: &Kind, key: &ObjectKey) -> Self {
        Self { group: kind.group().to_owned(), kind: kind.name().to_owned(), key: key.clone() }
    }
}

pub struct Change {
    pub version: u64,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Default)]
pub struct Store {
    pub catalog: Catalog,
    objects: BTreeMap<Address, Object>,
    /// One change per version, up to the newest.
    history: VecDeque<Change>,
    version: u64,
}

impl Store {
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.objects.keys()
    }

    pub fn get(&self, address: &Address) -> Option<&Object> {
        self.objects.get(address)
    }

    pub fn objects(&self, kind: &Kind) -> impl Iterator<Item = &Object> {
        let from_first = self.objects.range(Address::new(kind, &ObjectKey::new(None, ""))..);
        from_first.map(|(_, object)| object).take_while(|object| object.kind().same_objects(kind))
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

    pub fn put(&mut self, admitted: Admitted, clock: &Clock) -> Result<Object, Invalid> {
        let address = admitted.address();
        let Admitted { resource, mut body, .. } = admitted;
        let mut decoder = Decoder::new(resource, Projection { keep: None, managed_fields: true });
        let mut encode = |body: &mut Value, version: &str| {
            body["metadata"]["resourceVersion"] = version.into();
            decoder.decode(&body.to_string()).map_err(|error| Invalid(error.to_string()))
        };

        // A manifest that was exported from a cluster keeps its UID, and another UID is another object.
        if self.get(&address).is_some_and(|old| body["metadata"]["uid"].as_str().is_some_and(|uid| uid != old.uid())) {
            self.remove(&address);
        }
        let (before, version) = (self.get(&address).cloned(), self.version + 1);
        let uid = before
            .as_ref()
            .map_or_else(|| format!("00000000-0000-4000-8000-{version:012x}"), |old| old.uid().to_owned());
        let created =
            before.as_ref().and_then(|old| serde_json::from_str(old.field(&metadata_field("creationTimestamp"))?).ok());
        let created = created.unwrap_or_else(|| humantime::format_rfc3339_seconds(clock.date()).to_string());
        for (field, value) in [("uid", uid), ("creationTimestamp", created)] {
            if body["metadata"][field].is_null() {
                body["metadata"][field] = value.into();
            }
        }

        if let Some(old) = &before
            && encode(&mut body, old.version())?.json() == old.json()
        {
            return Ok(old.clone());
        }
        let object = encode(&mut body, &version.to_string())?;
        self.objects.insert(address, object.clone());
        self.record(before, Some(object.clone()));
        Ok(object)
    }

    pub fn remove(&mut self, address: &Address) -> bool {
        let Some(before) = self.objects.remove(address) else { return false };
        self.record(Some(before), None);
        true
    }

    fn record(&mut self, before: Option<Object>, after: Option<Object>) {
        self.version += 1;
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Change { version: self.version, before, after });
    }
}

/// The JSON of `object` with another `resourceVersion`.
pub fn with_version(object: &Object, version: u64) -> String {
    let json = object.json();
    let Some(old) = object.field(&metadata_field("resourceVersion")) else { return json.to_owned() };
    let start = old.as_ptr().addr() - json.as_ptr().addr();
    format!("{}\"{version}\"{}", &json[..start], &json[start + old.len()..])
}

fn metadata_field(name: &str) -> Pointer {
    Pointer::from_steps(["metadata", name])
}
