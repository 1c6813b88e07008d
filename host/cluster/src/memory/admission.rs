//! Checks manifests as an API server would, before any is stored.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::address::Address;
use super::catalog::Catalog;
use super::resolver::{Resolution, Resolver, Target};
use super::validate::ValidObject;
use crate::manifests::{Manifest, Origin};
use crate::schema::{MAX_DEFAULT_BYTES, MAX_KEY_BYTES, Operation, Schema, WRONG_TYPE};
use crate::text::{one_line, shortened};
use crate::{Invalid, Kind, ObjectKey, Pointer, Resource, parallel};

/// The most problems that are reported for one object.
const MAX_PROBLEMS: usize = 20;
/// The most that defaults may add to all objects together, as JSON.
const MAX_TOTAL_DEFAULT_BYTES: usize = 1 << 30;

/// What an API server would make of one manifest.
pub struct Admitted {
    /// Where the manifest is.
    pub origin: Origin,
    /// The manifest's `apiVersion` and `kind`.
    pub kind: Kind,
    /// The object with its defaults, unless it cannot be stored at all.
    pub object: Option<StorableObject>,
    /// Why an API server would refuse the manifest. There is at least one if there is no `object`.
    pub problems: Vec<ManifestProblem>,
    /// Whether the object was checked against a schema, and got its defaults.
    pub has_schema: bool,
}

/// One reason for which an API server would refuse a manifest.
#[derive(Clone, Debug)]
pub struct ManifestProblem {
    /// One word for the sort of problem, such as `unknown-field`.
    pub rule: &'static str,
    /// The field at fault, if it is known.
    pub field: Option<Pointer>,
    /// The problem, for a person. It quotes no value of the object.
    pub message: String,
}

impl ManifestProblem {
    pub(super) fn invalid(Invalid(message): Invalid) -> Self {
        Self { rule: "invalid-object", field: None, message }
    }
}

/// A valid object as JSON text, which takes a fraction of the memory of a tree.
#[derive(Clone)]
pub struct StorableObject {
    /// The object's resource.
    pub resource: Arc<Resource>,
    /// The object's namespace and name.
    pub key: ObjectKey,
    /// The object with its keys in order, so that equal objects have equal texts.
    pub json: Arc<str>,
}

impl StorableObject {
    pub(super) fn address(&self) -> Address {
        Address::new(&self.resource.kind, &self.key)
    }

    pub(super) fn parse(&self) -> Result<ValidObject, Invalid> {
        let body = serde_json::from_str(&self.json).map_err(|error| Invalid(error.to_string()))?;
        Ok(ValidObject { resource: Arc::clone(&self.resource), key: self.key.clone(), body })
    }
}

/// What the admitted objects are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Evaluating them once. They get their defaults.
    Check,
    /// Following the files. They stay as written, so that an edit can be merged with what plugins have written.
    Follow,
}

/// Checks each manifest, and adds the kinds that the manifests define or use to `catalog`.
///
/// Also returns a note for each kind that was guessed.
pub(super) fn admit(manifests: Vec<Manifest>, catalog: &mut Catalog, purpose: Purpose) -> (Vec<Admitted>, Vec<String>) {
    let mut resolver = Resolver::new(catalog, purpose == Purpose::Follow);
    let targets = resolver.resolve_all(&manifests);
    let admission = Admission { purpose, default_bytes: AtomicUsize::new(0) };
    let jobs: Vec<_> = manifests.iter().zip(&targets).collect();
    let drafts = parallel::map(&jobs, |(manifest, target)| admission.admit(manifest, target, None));

    let mut serial = 0;
    let finish = |(draft, (manifest, target)): (Draft, (&Manifest, &Resolution))| {
        serial += usize::from(draft.has_generate_name);
        let Draft { object, problems, .. } = match draft.needs_serial {
            true => admission.admit(manifest, target, Some(serial)),
            false => draft,
        };
        let has_schema = object.is_some() && target.as_ref().is_ok_and(|target| target.schema.is_some());
        Admitted { origin: manifest.origin.clone(), kind: manifest.kind.clone(), object, problems, has_schema }
    };
    (drafts.into_iter().zip(jobs).map(finish).collect(), resolver.notes)
}

struct Admission {
    purpose: Purpose,
    /// What defaults have added to all objects so far.
    default_bytes: AtomicUsize,
}

#[derive(Default)]
struct Draft {
    object: Option<StorableObject>,
    problems: Vec<ManifestProblem>,
    has_generate_name: bool,
    /// Whether the object was put off, since its name depends on how many generated names come before it.
    needs_serial: bool,
}

impl Admission {
    fn admit(&self, manifest: &Manifest, target: &Resolution, serial: Option<usize>) -> Draft {
        let mut draft = Draft::default();
        match target {
            Err(problem) => draft.problems.push(problem.clone()),
            Ok(target) => {
                if let Err(error) = self.fill(&mut draft, manifest, target, serial) {
                    draft.problems.insert(0, ManifestProblem::invalid(error));
                }
            }
        }
        draft.problems.truncate(MAX_PROBLEMS);
        draft
    }

    fn fill(
        &self,
        draft: &mut Draft,
        manifest: &Manifest,
        target: &Target,
        serial: Option<usize>,
    ) -> Result<(), Invalid> {
        let mut body = manifest.body()?;
        let metadata = &body["metadata"];
        draft.has_generate_name = metadata.get("generateName").is_some();
        let has_name = metadata["name"].as_str().is_some_and(|name| !name.is_empty());
        draft.needs_serial = draft.has_generate_name && !has_name && serial.is_none();
        if draft.needs_serial {
            return Ok(());
        }
        if self.purpose == Purpose::Check {
            quote_values(&mut body, &manifest.kind, &mut draft.problems);
        }
        let mut valid = ValidObject::of_any_size(&target.resource, body, serial.unwrap_or_default())?;
        let as_written = (self.purpose == Purpose::Follow).then(|| valid.text()).transpose()?;
        if let Some(schema) = &target.schema {
            self.apply(schema, &mut valid.body, &mut draft.problems)?;
        }
        let json = as_written.map_or_else(|| valid.text(), Ok)?.into();
        draft.object = Some(StorableObject { resource: valid.resource, key: valid.key, json });
        Ok(())
    }

    fn apply(&self, schema: &Schema, body: &mut Value, problems: &mut Vec<ManifestProblem>) -> Result<(), Invalid> {
        if self.default_bytes.load(Relaxed) > MAX_TOTAL_DEFAULT_BYTES {
            let limit = MAX_TOTAL_DEFAULT_BYTES >> 20;
            return Err(Invalid(format!("the defaults of all objects are larger than the limit of {limit} MiB")));
        }
        let added = schema.apply(body, Operation::Create, &mut |violation| {
            if problems.len() < MAX_PROBLEMS {
                let field = Some(violation.pointer());
                problems.push(ManifestProblem { rule: violation.rule(), field, message: violation.message() });
            }
        });
        self.default_bytes.fetch_add(*added.as_ref().unwrap_or(&MAX_DEFAULT_BYTES), Relaxed);
        added.map(drop)
    }
}

/// Reports each number or boolean in a map that the cluster needs strings in, and makes it a string.
fn quote_values(body: &mut Value, kind: &Kind, problems: &mut Vec<ManifestProblem>) {
    let maps: [&[&str]; 3] = [&["metadata", "labels"], &["metadata", "annotations"], &["stringData"]];
    for keys in maps.into_iter().filter(|keys| keys[0] == "metadata" || kind.is_secret()) {
        let entries = keys.iter().try_fold(&mut *body, |value, key| value.get_mut(key)).and_then(Value::as_object_mut);
        for (name, value) in entries.into_iter().flatten().filter(|(_, value)| value.is_number() || value.is_boolean())
        {
            *value = value.to_string().into();
            if problems.len() < MAX_PROBLEMS {
                let path = format!("{}.{}", keys.join("."), one_line(&shortened(name, MAX_KEY_BYTES)));
                problems.push(ManifestProblem {
                    rule: WRONG_TYPE,
                    field: Some(Pointer::from_steps(keys.iter().copied().chain([name.as_str()]))),
                    message: format!("{path} must be a string; put the value in quotes"),
                });
            }
        }
    }
}
