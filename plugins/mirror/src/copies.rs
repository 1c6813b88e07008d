//! Making one copy what its source says that it should be.

use std::collections::{HashMap, HashSet};

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

use crate::NAMESPACES;
use crate::content::Content;
use crate::kind::Kind;
use crate::sources::{self, Source, Sources, TO};

/// On a copy: its source, as `namespace/name`.
pub const FROM: &str = "mirror.kubehook.io/from";

/// The source that an object is a copy of. A clone under another name is no copy, whatever it says.
pub fn source_of(object: &Object) -> Option<Key> {
    let (own, from) = (object.key(), object.annotation(FROM)?);
    let source = from.split_once('/').map(|(namespace, name)| Key::new(namespace, name))?;
    (source.name == own.name && source.namespace != own.namespace).then_some(source)
}

#[derive(Default)]
pub struct Copies {
    pub sources: Sources,
    /// For each copy, a version and the fingerprint that it is known to have. It saves reading the copy again.
    verified: HashMap<(Kind, Key), (String, u64)>,
    /// The objects that have been reported as standing where a copy should.
    obstacles: HashSet<(Kind, Key)>,
}

impl Copies {
    /// Like [`reconcile`](Self::reconcile), but it leaves a copy that should stay to that copy's own call.
    pub fn add_or_remove(&mut self, kind: Kind, source: &Key, namespace: &Object) -> Result<()> {
        let cached = cache::get(kind.subscription(), source)?;
        let Some(selector) = cached.and_then(|cached| cached.annotation(TO)) else {
            sources::withdraw(kind, source);
            return Ok(());
        };
        let occupant = cache::get(kind.subscription(), &Key::new(namespace.name(), &source.name))?;
        let has_copy = occupant.as_ref().and_then(source_of).as_ref() == Some(source);
        match namespace.matches(&selector) {
            Ok(is_wanted) if is_wanted != has_copy => self.reconcile(kind, source, &namespace.name()),
            _ => Ok(()),
        }
    }

    /// Creates, repairs or deletes the copy of `source` in `namespace`.
    pub fn reconcile(&mut self, kind: Kind, source_key: &Key, namespace: &str) -> Result<()> {
        let key = Key::new(namespace, &source_key.name);
        let namespace = cache::get(NAMESPACES, &Key::cluster_scoped(namespace))?;
        let Some(namespace) = namespace.filter(|namespace| !namespace.is_terminating() && key != *source_key) else {
            return Ok(());
        };
        let reading = self.sources.read(kind, source_key)?;
        let wanted = match reading.as_deref() {
            Some(Ok(source)) => namespace.matches(&source.selector)?.then_some(source),
            // A slip in the selector must not empty every namespace. The source's own call reports it.
            Some(Err(_)) => return Ok(()),
            None => None,
        };
        let occupant = cache::get(kind.subscription(), &key)?;
        let is_copy = occupant.as_ref().and_then(source_of).as_ref() == Some(source_key);
        match (wanted, occupant) {
            (_, Some(occupant)) if occupant.is_terminating() => Ok(()),
            (Some(source), _) if !may_fill(&namespace.name(), &source.selector) => Ok(()),
            (Some(source), None) => self.create(kind, key, source_key, source),
            (Some(source), Some(copy)) if is_copy => self.repair(kind, &copy, source_key, source),
            (Some(_), Some(_)) => self.report_obstacle(kind, key, source_key),
            (None, Some(copy)) if is_copy => remove(kind, &copy),
            (None, _) => Ok(()),
        }
    }

    pub fn forget(&mut self, kind: Kind, key: &Key) {
        let address = (kind, key.clone());
        self.verified.remove(&address);
        self.obstacles.remove(&address);
    }

    /// A create, not an apply, so that it cannot overwrite an object that the cache has yet to see.
    fn create(&mut self, kind: Kind, key: Key, source_key: &Key, source: &Source) -> Result<()> {
        let created = cluster::create(&new_copy(kind, &key, source_key, source))?;
        self.verified.insert((kind, key), (created.resource_version(), source.fingerprint));
        count(kind, "create")
    }

    fn repair(&mut self, kind: Kind, cached: &Object, source_key: &Key, source: &Source) -> Result<()> {
        let address = (kind, cached.key());
        if self.verified.get(&address) == Some(&(cached.resource_version(), source.fingerprint)) {
            return Ok(());
        }
        let live = cluster::get(&cached.target())?;
        let Some(mut copy) = live.filter(|live| source_of(live) == source_of(cached)) else { return Ok(()) };
        let current: Content = copy.parse()?;
        if current != source.content {
            // The API server lets neither be patched.
            if current.secret_type != source.content.secret_type || copy.field("/immutable")? == Some(true) {
                // The API server answers with a conflict only after it has authorized, validated and admitted a create.
                match cluster::create(&new_copy(kind, &copy.key(), source_key, source)) {
                    Err(Problem::Conflict(_)) => remove(kind, &copy)?,
                    other => return other.map_err(Error::from).and_then(|_| count(kind, "create")),
                }
                return Ok(schedule::resync(NAMESPACES, &Key::cluster_scoped(copy.namespace().unwrap_or_default()))?);
            }
            copy =
                WriteOptions::if_unchanged(&copy).merge_patch(&copy.target(), &source.content.patch_for(&current))?;
            count(kind, "update")?;
        }
        self.verified.insert(address, (copy.resource_version(), source.fingerprint));
        Ok(())
    }

    fn report_obstacle(&mut self, kind: Kind, key: Key, source: &Key) -> Result<()> {
        let message = format!("{} exists and is not a copy of {source}, so it is left as it is", kind.target(&key));
        if self.obstacles.insert((kind, key)) {
            log::warn(&message);
            if let Some(source) = cache::get(kind.subscription(), source)? {
                cluster::record_warning(&source, "NotMirrored", message).ok();
            }
        }
        Ok(())
    }
}

/// A system namespace gets a copy only if the selector, which matches it, has its name.
fn may_fill(namespace: &str, selector: &str) -> bool {
    let has_word =
        |word: &str| selector.split(|c: char| c.is_whitespace() || "=!,()".contains(c)).any(|part| part == word);
    !namespace.starts_with("kube-") || has_word("kubernetes.io/metadata.name") && has_word(namespace)
}

fn new_copy(kind: Kind, key: &Key, source_key: &Key, source: &Source) -> Value {
    let mut copy = json!(source.content);
    copy["apiVersion"] = "v1".into();
    copy["kind"] = kind.name().into();
    copy["metadata"] = json!({
        "namespace": key.namespace,
        "name": key.name,
        "labels": {"app.kubernetes.io/managed-by": "kubehook-mirror"},
        "annotations": {FROM: source_key.to_string()},
    });
    copy
}

/// The delete has a precondition on the version, since taking the annotation off makes a copy someone's own.
fn remove(kind: Kind, copy: &Object) -> Result<()> {
    match WriteOptions::if_unchanged(copy).delete(&copy.target()) {
        Err(Problem::NotFound(_)) => Ok(()),
        other => other.map_err(Error::from).and_then(|()| count(kind, "delete")),
    }
}

fn count(kind: Kind, action: &str) -> Result<()> {
    Ok(metrics::count("writes_total", &[("kind", kind.name()), ("action", action)], 1.0)?)
}
