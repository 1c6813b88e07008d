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

/// A source, as the cluster gave it.
pub struct Source {
    pub selector: String,
    pub content: Content,
    pub fingerprint: u64,
}

/// A source, or why an annotated object cannot be one.
pub type Reading = Rc<Result<Source, String>>;

/// The caches hold only metadata, so a source is fetched, once for each version.
#[derive(Default)]
pub struct Sources {
    /// With the version that the cache held at the time.
    remembered: HashMap<(Kind, Key), (String, Reading)>,
    bytes: usize,
}

impl Sources {
    /// `None` only on the cluster's word, since a cache also lacks what is outside its subscription.
    pub fn read(&mut self, kind: Kind, key: &Key) -> Result<Option<Reading>> {
        let (address, cached) = ((kind, key.clone()), cache::get(kind.subscription(), key)?);
        let version = cached.map(|cached| cached.resource_version());
        if let Some((_, reading)) = self.remembered.get(&address).filter(|(seen, _)| Some(seen) == version.as_ref()) {
            return Ok(Some(Rc::clone(reading)));
        }
        self.remembered.remove(&address);
        // The selector comes from this answer too, or a newer content could go where only the older was meant to.
        let Some(live) = cluster::get(&kind.target(key))? else { return Ok(None) };
        let Some(selector) = live.annotation(TO) else { return Ok(None) };
        let reading = Rc::new(check(&live, selector, live.parse()?));
        if let Some(version) = version {
            self.make_room(live.json().len());
            self.remembered.insert(address, (version, Rc::clone(&reading)));
        }
        Ok(Some(reading))
    }

    fn make_room(&mut self, bytes: usize) {
        if self.bytes + bytes > MAX_REMEMBERED_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
    }
}

fn check(object: &Object, selector: String, content: Content) -> Result<Source, String> {
    // An empty selector picks everything, and is what a template with a missing value gives.
    if selector.trim().is_empty() {
        return Err(format!("{TO} is empty; to pick every namespace, write kubernetes.io/metadata.name"));
    }
    object.matches(&selector).map_err(|error| format!("bad {TO}: {error}"))?;
    match content.secret_type.as_deref() {
        Some(refused) if UNMIRRORED_TYPES.contains(&refused) => {
            Err(format!("a Secret of type {refused} is never copied"))
        }
        _ => Ok(Source { selector, fingerprint: content.fingerprint(), content }),
    }
}

/// Notes a source in the state, since no index can list the objects that have an annotation.
pub fn enrol(kind: Kind, key: &Key) -> Result<()> {
    state::set(&entry(kind, key), &())
}

pub fn withdraw(kind: Kind, key: &Key) {
    state::delete(&entry(kind, key));
}

pub fn enrolled() -> impl Iterator<Item = (Kind, Key)> {
    Kind::ALL.into_iter().flat_map(|kind| {
        state::keys(kind.name()).into_iter().filter_map(move |entry| {
            let mut parts = entry.split('/').skip(1);
            Some((kind, Key::new(parts.next()?, parts.next()?)))
        })
    })
}

fn entry(kind: Kind, key: &Key) -> String {
    format!("{}/{key}", kind.name())
}
