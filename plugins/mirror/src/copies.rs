//! Making one copy what its source says that it should be. The host calls again when anything looked up here changes.
//!
//! A copy also has the label `app.kubernetes.io/managed-by: kubehook-mirror`. A copy that loses its `from` annotation
//! is an ordinary object from then on. A copy cannot be patched if its Secret's `type` differs or it is immutable. The
//! plugin then deletes it only once the API server has shown that it would admit the new one.

use kubehook_sdk::prelude::*;
use serde_json::json;

use crate::NAMESPACES;
use crate::content::Content;
use crate::kind::Kind;
use crate::sources::{Reading, Source, Sources};

/// On a copy: its source, as `namespace/name`.
const FROM: &str = "mirror.kubehook.io/from";
/// In the state: a version of a copy, and the fingerprint that it has. It saves reading the copy again.
const VERIFIED: &str = "verified";
/// In the state: the UID of an object that has been reported as having a copy's name.
const REPORTED: &str = "reported";

/// The source that an object is a copy of. A clone under another name is no copy, whatever it says.
pub fn source_of(object: &Object) -> Option<Key> {
    let (own, from) = (object.key(), object.annotation(FROM)?);
    let source = from.split_once('/').map(|(namespace, name)| Key::new(namespace, name))?;
    (source.name == own.name && source.namespace != own.namespace).then_some(source)
}

/// Creates the copy of a source in a namespace, if its name is free.
pub fn create_missing(sources: &mut Sources, kind: Kind, source_key: &Key, namespace: &Object) -> Result<()> {
    let key = Key::new(namespace.name(), &source_key.name);
    let occupant = cache::get(kind.plural, &key)?;
    if occupant.as_ref().is_some_and(|own| own.is_terminating() || source_of(own).as_ref() == Some(source_key)) {
        return Ok(());
    }
    let Some(cached) = cache::get(kind.plural, source_key)? else { return Ok(()) };
    let Reading::Valid(source) = &*sources.read(kind, source_key, Some(&cached))? else { return Ok(()) };
    match occupant {
        _ if !namespace.matches(&source.selector)? || is_protected(namespace, source) => Ok(()),
        Some(occupant) => report_occupant(kind, &occupant, &cached),
        None => Ok(create(source, &key)?),
    }
}

/// Repairs a copy, or deletes it if its source no longer picks its namespace.
pub fn reconcile(sources: &mut Sources, kind: Kind, copy: &Object, source_key: &Key) -> Result<()> {
    let namespace = cache::get(NAMESPACES, &Key::cluster_scoped(copy.namespace().unwrap_or_default()))?;
    let Some(namespace) = namespace.filter(|own| !own.is_terminating() && !copy.is_terminating()) else {
        return Ok(());
    };
    match &*sources.read(kind, source_key, cache::get(kind.plural, source_key)?.as_ref())? {
        Reading::Valid(source) if !namespace.matches(&source.selector)? => remove(copy),
        Reading::Valid(source) if !is_protected(&namespace, source) => repair(source, copy, &namespace),
        Reading::Gone => remove(copy),
        // A mistake in the selector or the settings must not empty every namespace.
        Reading::Valid(_) | Reading::Refused(_) | Reading::Unknown => Ok(()),
    }
}

pub fn forget(kind: Kind, key: &Key) {
    state::delete(&kind.state_key(VERIFIED, key));
    state::delete(&kind.state_key(REPORTED, key));
}

/// A system namespace is written only if the selector has its name.
fn is_protected(namespace: &Object, source: &Source) -> bool {
    let words = Vec::from_iter(source.selector.split(|c: char| c.is_whitespace() || "=!,()".contains(c)));
    let name = namespace.name();
    name.starts_with("kube-") && !(words.contains(&"kubernetes.io/metadata.name") && words.contains(&name.as_str()))
}

/// A create, not an apply, so that it cannot overwrite an object that the cache has yet to see.
fn create(source: &Source, key: &Key) -> Result<(), Problem> {
    let mut copy = json!(source.content);
    copy["apiVersion"] = "v1".into();
    copy["kind"] = source.kind.name.into();
    copy["metadata"] = json!({
        "namespace": key.namespace,
        "name": key.name,
        "labels": {"app.kubernetes.io/managed-by": "kubehook-mirror"},
        "annotations": {FROM: source.key.to_string()},
    });
    let created = cluster::create(&copy)?;
    mark_verified(source, &created);
    count(&created, "create")
}

fn repair(source: &Source, cached: &Object, namespace: &Object) -> Result<()> {
    let verified = state::get(&source.kind.state_key(VERIFIED, &cached.key()))?;
    if verified == Some((cached.resource_version(), source.fingerprint)) {
        return Ok(());
    }
    let live = cluster::get(&cached.target())?;
    let Some(mut copy) = live.filter(|live| source_of(live) == source_of(cached)) else { return Ok(()) };
    let current: Content = copy.parse()?;
    if current != source.content {
        // The API server lets neither be patched.
        if current.secret_type != source.content.secret_type || copy.field("/immutable")? == Some(true) {
            // The API server answers with a conflict only after it has authorized, validated and admitted a create.
            match create(source, &copy.key()) {
                Err(Problem::Conflict(_)) => remove(&copy)?,
                other => return Ok(other?),
            }
            // Under `--once`, no lookup brings the call that creates it again.
            return Ok(schedule::resync(NAMESPACES, &namespace.key())?);
        }
        copy = WriteOptions::if_unchanged(&copy).merge_patch(&copy.target(), &source.content.patch_for(&current))?;
        count(&copy, "update")?;
    }
    mark_verified(source, &copy);
    Ok(())
}

/// While the state is full, each call reads the copy.
fn mark_verified(source: &Source, copy: &Object) {
    state::set(&source.kind.state_key(VERIFIED, &copy.key()), &(copy.resource_version(), source.fingerprint)).ok();
}

/// The delete has a precondition on the version, since taking the annotation off makes a copy someone's own.
fn remove(copy: &Object) -> Result<()> {
    match WriteOptions::if_unchanged(copy).delete(&copy.target()) {
        Err(Problem::NotFound(_)) => Ok(()),
        other => Ok(other.and_then(|()| count(copy, "delete"))?),
    }
}

fn report_occupant(kind: Kind, occupant: &Object, source: &Object) -> Result<()> {
    let entry = kind.state_key(REPORTED, &occupant.key());
    if state::get(&entry)? != Some(occupant.uid()) {
        let message = format!("{} exists and is not a copy of {source}, so it is left as it is", occupant.target());
        log::warn(&message);
        cluster::record_warning(source, "NotMirrored", message).ok();
        state::set(&entry, &occupant.uid()).ok();
    }
    Ok(())
}

fn count(copy: &Object, action: &str) -> Result<(), Problem> {
    metrics::count("writes_total", &[("kind", &copy.kind()), ("action", action)], 1.0)
}
