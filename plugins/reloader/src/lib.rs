//! Rolls a workload when the data of a ConfigMap or Secret that it uses changes.
//!
//! What a workload was last seen with is kept in an annotation on it, and written in the same patch
//! that rolls it. So a restart of the host, or a repeated call, neither misses a roll nor adds one.

mod digests;
mod inputs;
mod record;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::digests::Digests;
use crate::inputs::{INPUTS, Input};
use crate::record::{Baseline, ROLLS_POINTER, Record};

/// On a workload: `true` or `false`.
const ENABLED: &str = "reloader.kubehook.io/enabled";
/// In a baseline, the digest of an optional input that does not exist.
const ABSENT: &str = "absent";
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reloader {
    /// Whether a workload without the annotation is rolled.
    all: bool,
    #[serde(skip)]
    digests: Digests,
    /// The kinds whose subscriptions the settings have kept.
    #[serde(skip)]
    inputs: Vec<&'static Input>,
}

impl Plugin for Reloader {
    fn manifest() -> Manifest {
        let references = || INPUTS.iter().flat_map(Input::pointers);
        let mut manifest = Manifest::new("reloader").namespace_local().durable_state();
        for kind in WORKLOADS {
            let workloads = Subscription::new("apps/v1", kind)
                .reconcile()
                .keep(references().chain([ROLLS_POINTER.to_owned()]))
                .changes(references().chain(["/metadata/annotations".to_owned()]));
            manifest = manifest.subscribe(workloads).needs(Permission::new("apps/v1", kind, [Verb::Patch]));
        }
        for input in &INPUTS {
            let inputs = Subscription::new("v1", input.kind).metadata_only().events([EventKind::Delete]);
            manifest = manifest.subscribe(inputs).needs(Permission::new("v1", input.kind, [Verb::Get]));
        }
        manifest
    }

    fn new(config: Config) -> Result<Self> {
        let current = subscriptions::current();
        let inputs = INPUTS.iter().filter(|input| current.iter().any(|own| own.name == input.subscription));
        Ok(Self { inputs: inputs.collect(), ..config.parse()? })
    }

    fn handlers() -> Handlers<Self> {
        let mut handlers = Handlers::new();
        for kind in WORKLOADS {
            handlers = handlers.on_change(kind, Self::reconcile).on_delete(kind, Self::forget);
        }
        handlers
    }

    fn on_delete(&mut self, _: &Event, input: &Object) -> Result<()> {
        self.digests.forget(&input.target());
        Ok(())
    }
}

impl Reloader {
    fn is_enabled(&self, workload: &Object) -> Result<bool> {
        let Some(text) = workload.annotation(ENABLED) else { return Ok(self.all) };
        text.parse().map_err(|_| Error::permanent(format!("{ENABLED} must be \"true\" or \"false\", not {text:?}")))
    }

    fn forget(&mut self, _: &Event, workload: &Object) -> Result<()> {
        Record::forget(workload);
        Ok(())
    }

    /// The host also calls this when an input changes that the last call looked up.
    fn reconcile(&mut self, _: &Event, workload: &Object) -> Result<()> {
        // A partial workload has gone, or a later call has its current version.
        if workload.is_partial() || workload.is_terminating() || !self.is_enabled(workload)? {
            return Ok(());
        }
        let annotated = Record::annotated(workload)?;
        let lost = Record::lost(workload)?;
        let old = lost.as_ref().unwrap_or(&annotated);
        let baseline = self.current_baseline(workload, &old.baseline)?;
        let has_changed = |input: &&String| old.baseline.get(*input).is_some_and(|digest| *digest != baseline[*input]);
        let changed: Vec<String> = baseline.keys().filter(has_changed).cloned().collect();
        let rolls = old.rolls.max(annotated.rolls).wrapping_add(u64::from(!changed.is_empty()));
        let new = Record { baseline, rolls };

        if new != annotated {
            match WriteOptions::if_unchanged(workload).merge_patch(&workload.target(), &new.patch(&annotated)) {
                Err(Problem::NotFound(_)) => return Ok(()),
                other => other?,
            };
        }
        new.remember(workload);
        if changed.is_empty() { Ok(()) } else { announce(workload, &changed) }
    }

    fn current_baseline(&mut self, workload: &Object, old: &Baseline) -> Result<Baseline> {
        let mut new = Baseline::new();
        for input in &self.inputs {
            for (name, is_optional) in input.references_in(workload)? {
                let label = format!("{}/{name}", input.kind);
                let key = Key { namespace: workload.namespace(), name };
                // What has been deleted keeps its digest, so that only its return with other data rolls.
                let digest = self.digests.of(input, &key)?.or_else(|| old.get(&label).cloned());
                let is_absent = digest.is_none() && is_optional && is_missing(input, &key)?;
                new.extend(digest.or(is_absent.then(|| ABSENT.to_owned())).map(|digest| (label, digest)));
            }
        }
        Ok(new)
    }
}

/// A cache also lacks what is outside its subscription or its grant, so this asks the cluster.
fn is_missing(input: &Input, key: &Key) -> Result<bool> {
    match cluster::get(&Target::new("v1", input.kind, key.clone())) {
        Err(Problem::Forbidden(_)) => Ok(false),
        found => Ok(found?.is_none()),
    }
}

fn announce(workload: &Object, changed: &[String]) -> Result<()> {
    let message = format!("the data of {} changed", changed.join(" and "));
    log::info(&message);
    // A retry would find nothing left to roll, and so nothing to record.
    if let Err(problem) = cluster::record_event(workload, "Rolled", message) {
        log::warn(format!("the roll has no Event: {problem}"));
    }
    Ok(metrics::count("rolls_total", &[("kind", &workload.kind())], 1.0)?)
}

kubehook_sdk::export!(Reloader);
