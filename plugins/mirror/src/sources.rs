//! Which objects are sources, and what they hold.

use std::collections::HashMap;
use std::rc::Rc;

use kubehook_sdk::prelude::*;

use crate::content::Content;
use crate::kind::Kind;

/// On a source: a label selector for namespaces.
pub const TO: &str = "mirror.kubehook.io/to";

/// The control plane acts on these wherever they appear, and a bootstrap token in `kube-system` is a login.
const UNMIRRORED_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];
const MAX_REMEMBERED_BYTES: usize = 16 << 20;
const REGISTERED: &str = "source";

pub struct Source {
    pub kind: Kind,
    pub key: Key,
    pub selector: String,
    pub content: Content,
    pub fingerprint: u64,
}

pub enum Reading {
    Valid(Source),
    /// Why an annotated object cannot be a source.
    Refused(String),
    /// The cluster has no such object, or it has no selector.
    Gone,
    /// The object is outside the subscription, or the cache is behind and will bring another call.
    Unknown,
}

/// One instance's readings, each with its version. The caches hold only metadata, so a source must be fetched.
#[derive(Default)]
pub struct Sources {
    remembered: HashMap<Target, (String, Rc<Reading>)>,
    bytes: usize,
}

impl Sources {
    /// Reads the version that is `cached` and no other, so that instances do not undo each other's writes.
    pub fn read(&mut self, kind: Kind, key: &Key, cached: Option<&Object>) -> Result<Rc<Reading>> {
        let target = Target::new("v1", kind.name, key.clone());
        let version = cached.map(Object::resource_version);
        if let Some((_, reading)) = self.remembered.get(&target).filter(|(seen, _)| Some(seen) == version.as_ref()) {
            return Ok(Rc::clone(reading));
        }
        self.remembered.remove(&target);
        let live = cluster::get(&target)?;
        if live.as_ref().map(Object::resource_version) != version {
            return Ok(Rc::new(Reading::Unknown));
        }
        let Some(live) = live else { return Ok(Rc::new(Reading::Gone)) };
        let reading = Rc::new(check(kind, &live)?);
        if self.bytes > MAX_REMEMBERED_BYTES {
            *self = Self::default();
        }
        self.bytes += live.json().len();
        self.remembered.insert(target, (live.resource_version(), Rc::clone(&reading)));
        Ok(reading)
    }
}

fn check(kind: Kind, object: &Object) -> Result<Reading> {
    let Some(selector) = object.annotation(TO) else { return Ok(Reading::Gone) };
    let content: Content = object.parse()?;
    // An empty selector picks everything, and is what a template with a missing value gives.
    Ok(if selector.trim().is_empty() {
        Reading::Refused(format!("{TO} is empty; to pick every namespace, write kubernetes.io/metadata.name"))
    } else if let Err(error) = object.matches(&selector) {
        Reading::Refused(format!("bad {TO}: {error}"))
    } else if let Some(refused) = content.secret_type.as_deref().filter(|own| UNMIRRORED_TYPES.contains(own)) {
        Reading::Refused(format!("a Secret of type {refused} is never copied"))
    } else {
        Reading::Valid(Source { kind, key: object.key(), selector, fingerprint: content.fingerprint(), content })
    })
}

/// Notes a source in the state, since no index can list the objects that have an annotation.
pub fn register(source: &Source) -> Result<()> {
    state::set(&source.kind.state_key(REGISTERED, &source.key), &(&source.key, &source.selector))
}

pub fn unregister(kind: Kind, key: &Key) {
    state::delete(&kind.state_key(REGISTERED, key));
}

/// The registered sources whose selectors match a namespace.
pub fn picking(kind: Kind, namespace: &Object) -> Result<Vec<Key>> {
    let mut sources = Vec::new();
    for entry in state::keys(&format!("{REGISTERED}/{}/", kind.name)) {
        if let Some((key, selector)) = state::get::<(Key, String)>(&entry)?
            && namespace.matches(&selector)?
        {
            sources.push(key);
        }
    }
    Ok(sources)
}
