//! Copies annotated ConfigMaps and Secrets to the namespaces that a selector picks.
//!
//! A source's call writes no copy. It has its copies and its namespaces resynced, so that a fan-out
//! of any size is many short calls, and a namespace that refuses a copy holds up no other.

mod content;
mod copies;
mod kind;
mod sources;

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::copies::{Copies, FROM};
use crate::kind::Kind;
use crate::sources::{Source, TO};

const NAMESPACES: &str = "namespaces";
const BY_SOURCE: &str = "source";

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
    copies: Copies,
}

impl Plugin for Mirror {
    fn manifest() -> Manifest {
        let namespaces = Subscription::new("v1", "Namespace").metadata_only().changes(["/metadata/labels"]).events([
            EventKind::Add,
            EventKind::Update,
            EventKind::Resync,
        ]);
        let mut manifest = Manifest::new("mirror");
        for kind in Kind::ALL {
            manifest = manifest
                .subscribe(
                    Subscription::new("v1", kind.name()).metadata_only().index(BY_SOURCE, Index::annotation(FROM)),
                )
                .needs(Permission::new("v1", kind.name(), [Verb::Get, Verb::Create, Verb::Patch, Verb::Delete]));
        }
        manifest.subscribe(namespaces)
    }

    fn new(config: Config) -> Result<Self> {
        let from = config.parse::<Settings>()?.from.ok_or_else(|| {
            Error::permanent(
                "`from` is required, since whoever can annotate a source can write into other namespaces\n\
                 name the namespaces that may hold sources, as in: config: {from: [platform]}",
            )
        })?;
        let current = subscriptions::current();
        let is_subscribed = |kind: &Kind| current.iter().any(|subscription| subscription.name == kind.subscription());
        Ok(Self {
            from: from.iter().map(|pattern| WildMatch::new(pattern)).collect(),
            kinds: Kind::ALL.into_iter().filter(is_subscribed).collect(),
            copies: Copies::default(),
        })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        // An object of which only the identity is known has gone, or a later call has its current version.
        if object.lacks("/metadata")? {
            return Ok(());
        }
        let Some(kind) = Kind::of(object) else {
            // At the start every source wakes its namespaces.
            return if event.is_initial() { Ok(()) } else { self.fill(object) };
        };
        match copies::source_of(object) {
            Some(source) if self.may_hold_sources(&source) => {
                sources::withdraw(kind, &object.key());
                self.copies.reconcile(kind, &source, &object.namespace().unwrap_or_default())
            }
            _ => {
                self.spread(kind, object)?;
                // At the start every copy has a call of its own.
                if event.is_initial() { Ok(()) } else { resync_copies(kind, object) }
            }
        }
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        let (Some(kind), Some(namespace)) = (Kind::of(object), object.namespace()) else { return Ok(()) };
        self.copies.forget(kind, &object.key());
        sources::withdraw(kind, &object.key());
        // The object may still exist, and narrower settings must not change any copy.
        if event.is_unsubscribed() {
            return Ok(());
        }
        resync_copies(kind, object)?;
        // It may have been a copy, or in the way of one.
        Ok(schedule::resync(NAMESPACES, &Key::cluster_scoped(namespace))?)
    }
}

impl Mirror {
    fn may_hold_sources(&self, key: &Key) -> bool {
        self.from.iter().any(|pattern| key.namespace.as_deref().is_some_and(|namespace| pattern.matches(namespace)))
    }

    /// Notes whether an object is a source, and if so wakes the namespaces that it picks.
    fn spread(&mut self, kind: Kind, object: &Object) -> Result<()> {
        let key = object.key();
        sources::withdraw(kind, &key);
        if object.annotation(TO).is_none() || copies::source_of(object).is_some() {
            return Ok(());
        }
        if !self.may_hold_sources(&key) {
            return refuse(object, "its namespace is not in the plugin's `from`");
        }
        sources::enrol(kind, &key)?;
        match self.copies.sources.read(kind, &key)?.as_deref() {
            Some(Ok(Source { selector, .. })) => {
                Ok(schedule::resync_selected(NAMESPACES, Selection::all().label_selector(selector))?)
            }
            Some(Err(why)) => refuse(object, why),
            None => Ok(()),
        }
    }

    /// Gives a namespace the copies that it lacks, and takes those that it should not have.
    fn fill(&mut self, namespace: &Object) -> Result<()> {
        let mut failures = Vec::new();
        for (kind, source) in sources::enrolled() {
            if self.kinds.contains(&kind) && self.may_hold_sources(&source) {
                failures.extend(self.copies.add_or_remove(kind, &source, namespace).err());
            }
        }
        // One source must not keep the others out, nor a permanent failure hide one that a retry would mend.
        failures.into_iter().min_by_key(Error::is_permanent).map_or(Ok(()), Err)
    }
}

fn resync_copies(kind: Kind, source: &Object) -> Result<()> {
    Ok(schedule::resync_selected(kind.subscription(), Selection::indexed(BY_SOURCE, &source.to_string()))?)
}

/// Whoever set the annotation may not see the host's log.
fn refuse(source: &Object, why: &str) -> Result<()> {
    cluster::record_warning(source, "NotMirrored", why).ok();
    Err(Error::permanent(format!("it is not mirrored: {why}")))
}

kubehook_sdk::export!(Mirror);
