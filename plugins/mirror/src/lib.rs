//! Copies annotated ConfigMaps and Secrets to the namespaces that a selector picks.
//!
//! A source's call writes no copy. A namespace's call creates the copies that it lacks, and a copy's own call
//! repairs or deletes it. So a fan-out of any size is many short calls, and no two of them make the same change.
//!
//! Up to 8 calls run at once, and `limits.writes` sets their pace. A namespace that refuses a copy is retried with
//! backoff, and delays no other. The caches hold only metadata. Each instance reads a source once for each version. A
//! copy is read when it or its source's data has changed, or the host has restarted.

mod content;
mod copies;
mod kind;
mod sources;

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::kind::Kind;
use crate::sources::{Reading, Sources, TO};

const NAMESPACES: &str = "namespaces";
const NO_FROM: &str = "`from` is required, since whoever can annotate a source can write into other namespaces\n\
                       name the namespaces that may hold sources, as in: config: {from: [platform]}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    from: Option<Vec<String>>,
}

struct Mirror {
    /// The namespaces that may hold sources.
    from: Vec<WildMatch>,
    /// The kinds whose subscriptions the settings have kept.
    kinds: Vec<Kind>,
    sources: Sources,
}

impl Plugin for Mirror {
    fn manifest() -> Manifest {
        let reconciler = |kind| Subscription::new("v1", kind).metadata_only().reconcile();
        let mut manifest = Manifest::new("mirror").concurrency(8);
        for kind in Kind::ALL {
            let verbs = [Verb::Get, Verb::Create, Verb::Patch, Verb::Delete];
            manifest = manifest.subscribe(reconciler(kind.name)).needs(Permission::new("v1", kind.name, verbs));
        }
        manifest.subscribe(reconciler("Namespace").changes(["/metadata/labels"]))
    }

    fn new(config: Config) -> Result<Self> {
        let from = config.parse::<Settings>()?.from.ok_or_else(|| Error::permanent(NO_FROM))?;
        let current = subscriptions::current();
        Ok(Self {
            from: from.iter().map(|pattern| WildMatch::new(pattern)).collect(),
            kinds: Kind::ALL.into_iter().filter(|kind| current.iter().any(|own| own.name == kind.plural)).collect(),
            sources: Sources::default(),
        })
    }

    fn handlers() -> Handlers<Self> {
        Handlers::new().on_change("Namespace", Self::fill)
    }

    fn on_change(&mut self, _: &Event, object: &Object) -> Result<()> {
        let Some(kind) = Kind::of(object).filter(|_| has_metadata(object)) else { return Ok(()) };
        sources::unregister(kind, &object.key());
        match copies::source_of(object) {
            Some(source) if self.may_hold_sources(&source) => {
                copies::reconcile(&mut self.sources, kind, object, &source)
            }
            None if object.annotation(TO).is_some() => self.publish(kind, object),
            _ => Ok(()),
        }
    }

    fn on_delete(&mut self, _: &Event, object: &Object) -> Result<()> {
        if let Some(kind) = Kind::of(object) {
            sources::unregister(kind, &object.key());
            copies::forget(kind, &object.key());
        }
        Ok(())
    }
}

impl Mirror {
    fn may_hold_sources(&self, key: &Key) -> bool {
        self.from.iter().any(|pattern| key.namespace.as_deref().is_some_and(|namespace| pattern.matches(namespace)))
    }

    /// Registers a source, and resyncs the namespaces that it picks.
    fn publish(&mut self, kind: Kind, object: &Object) -> Result<()> {
        if !self.may_hold_sources(&object.key()) {
            return refuse(object, "its namespace is not in the plugin's `from`");
        }
        match &*self.sources.read(kind, &object.key(), Some(object))? {
            Reading::Valid(source) => {
                sources::register(source)?;
                Ok(schedule::resync_selected(NAMESPACES, Selection::all().label_selector(&source.selector))?)
            }
            Reading::Refused(why) => refuse(object, why),
            Reading::Gone | Reading::Unknown => Ok(()),
        }
    }

    /// Creates the copies that a namespace lacks.
    fn fill(&mut self, _: &Event, namespace: &Object) -> Result<()> {
        if !has_metadata(namespace) || namespace.is_terminating() {
            return Ok(());
        }
        let mut failures = Vec::new();
        for &kind in &self.kinds {
            for source in sources::picking(kind, namespace)? {
                if self.may_hold_sources(&source) && source.namespace != Some(namespace.name()) {
                    failures.extend(copies::create_missing(&mut self.sources, kind, &source, namespace).err());
                }
            }
        }
        // One source must not keep the others out, nor a permanent failure hide one that a retry would fix.
        failures.into_iter().min_by_key(Error::is_permanent).map_or(Ok(()), Err)
    }
}

/// An object of which only the identity is known has gone, or a later call has its current version.
fn has_metadata(object: &Object) -> bool {
    matches!(object.lacks("/metadata"), Ok(false))
}

/// Whoever set the annotation may not see the host's log.
fn refuse(source: &Object, why: &str) -> Result<()> {
    cluster::record_warning(source, "NotMirrored", why).ok();
    Err(Error::permanent(format!("it is not mirrored: {why}")))
}

kubehook_sdk::export!(Mirror);
