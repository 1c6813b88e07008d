//! Rolls a workload when the data of a ConfigMap or Secret that it uses changes.
//!
//! What a workload was last seen with is kept in an annotation on it, and written in the same patch
//! that rolls it. So a restart of the host, or a repeated call, neither misses a roll nor adds one.

mod digests;
mod inputs;

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::digests::Digests;
use crate::inputs::{INPUTS, Input};

/// On a workload: `true` or `false`.
const ENABLED: &str = "reloader.kubehook.io/enabled";
/// On a workload: its [`Baseline`], as JSON.
const BASELINE: &str = "reloader.kubehook.io/baseline";
/// On the Pod template: a count, since any change there starts a rollout.
const ROLLS: &str = "reloader.kubehook.io/rolls";
const ROLLS_POINTER: &str = "/spec/template/metadata/annotations/reloader.kubehook.io~1rolls";

/// Kinds, and the names of their subscriptions.
const WORKLOADS: [(&str, &str); 3] =
    [("Deployment", "deployments"), ("StatefulSet", "statefulsets"), ("DaemonSet", "daemonsets")];

/// The digest of each input, by `Kind/name`.
type Baseline = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reloader {
    /// Whether a workload without the annotation is rolled.
    all: bool,
    #[serde(skip)]
    digests: Digests,
    /// Whether the settings have kept each subscription.
    #[serde(skip)]
    subscribed: BTreeMap<&'static str, bool>,
}

impl Plugin for Reloader {
    fn manifest() -> Manifest {
        let references = || INPUTS.iter().flat_map(Input::pointers);
        let mut manifest = Manifest::new("reloader").namespace_local();
        for (kind, _) in WORKLOADS {
            let mut workloads = Subscription::new("apps/v1", kind)
                .keep(references().chain([ROLLS_POINTER.to_owned()]))
                .changes(references().chain(["/metadata/annotations".to_owned()]))
                .events([EventKind::Add, EventKind::Update, EventKind::Resync]);
            for input in &INPUTS {
                workloads = workloads.index(input.kind, Index::fields(input.pointers()));
            }
            manifest = manifest.subscribe(workloads).needs(Permission::new("apps/v1", kind, [Verb::Patch]));
        }
        for input in &INPUTS {
            let events = [EventKind::Add, EventKind::Update, EventKind::Delete];
            manifest = manifest
                .subscribe(Subscription::new("v1", input.kind).metadata_only().events(events))
                .needs(Permission::new("v1", input.kind, [Verb::Get]));
        }
        manifest
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        if object.api_version() == "v1" {
            // At the start every workload has a call of its own.
            return if event.is_initial() { Ok(()) } else { self.wake_users(object) };
        }
        // The event's version may be behind by a change of status, or by this plugin's own patch.
        match cache::get(&event.subscription(), &object.key())? {
            Some(workload) if !workload.is_terminating() && self.is_enabled(&workload)? => self.reconcile(&workload),
            _ => Ok(()),
        }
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

    fn is_subscribed(&mut self, name: &'static str) -> bool {
        let probe =
            || !matches!(cache::list(name, Selection::all().page_size(1)).next(), Some(Err(Problem::Invalid(_))));
        *self.subscribed.entry(name).or_insert_with(probe)
    }

    fn wake_users(&mut self, input: &Object) -> Result<()> {
        let users = Selection::indexed(&input.kind(), &input.name()).namespace(&input.namespace().unwrap_or_default());
        for (_, subscription) in WORKLOADS {
            if self.is_subscribed(subscription) {
                schedule::resync_selected(subscription, users.clone())?;
            }
        }
        Ok(())
    }

    fn reconcile(&mut self, workload: &Object) -> Result<()> {
        let old = recorded_baseline(workload);
        let new = self.current_baseline(workload, &old)?;
        if new == old {
            return Ok(());
        }
        let has_changed = |input: &&String| old.get(*input).is_some_and(|digest| *digest != new[*input]);
        let changed: Vec<&str> = new.keys().filter(has_changed).map(String::as_str).collect();

        let mut patch = json!({"metadata": {"annotations": {BASELINE: json!(new).to_string()}}});
        if !changed.is_empty() {
            let rolls = workload.field::<String>(ROLLS_POINTER)?.and_then(|count| count.parse().ok()).unwrap_or(0_u64);
            patch["spec"]["template"]["metadata"]["annotations"][ROLLS] = rolls.wrapping_add(1).to_string().into();
        }
        match WriteOptions::if_unchanged(workload).merge_patch(&workload.target(), &patch) {
            Err(Problem::NotFound(_)) => return Ok(()),
            other => other?,
        };
        if changed.is_empty() { Ok(()) } else { announce(workload, &changed) }
    }

    fn current_baseline(&mut self, workload: &Object, old: &Baseline) -> Result<Baseline> {
        let (namespace, body, mut new) = (workload.namespace().unwrap_or_default(), workload.parse()?, Baseline::new());
        for input in &INPUTS {
            if !self.is_subscribed(input.subscription) {
                continue;
            }
            for name in input.names_in(&body) {
                let label = format!("{}/{name}", input.kind);
                // New Pods could not start without it, so what is missing keeps its digest until it is back.
                let digest = self.digests.of(input, &Key::new(&namespace, name))?.or_else(|| old.get(&label).cloned());
                new.extend(digest.map(|digest| (label, digest)));
            }
        }
        Ok(new)
    }
}

fn recorded_baseline(workload: &Object) -> Baseline {
    let Some(json) = workload.annotation(BASELINE) else { return Baseline::new() };
    serde_json::from_str(&json).unwrap_or_else(|_| {
        log::warn(format!("{BASELINE} cannot be read, so it starts again from the present data"));
        Baseline::new()
    })
}

fn announce(workload: &Object, changed: &[&str]) -> Result<()> {
    let message = format!("the data of {} changed", changed.join(" and "));
    log::info(&message);
    // A retry would find nothing left to roll, and so nothing to record.
    if let Err(problem) = cluster::record_event(workload, "Rolled", message) {
        log::warn(format!("the roll has no Event: {problem}"));
    }
    Ok(metrics::count("rolls_total", &[("kind", &workload.kind())], 1.0)?)
}

kubehook_sdk::export!(Reloader);
