//! Requires labels, and optionally limits their values.
//!
//! A `ReplicaSet` or a Job is left to its controller if its labels break the same rules as the controller's own labels,
//! or as those that the controller gives it.

mod requirement;

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{ExtraKind, Template, Violation, WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::requirement::{Constraint, Requirement};

/// The first of Kubernetes' recommended labels.
const DEFAULT_LABEL: &str = "app.kubernetes.io/name";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    labels: BTreeMap<String, Option<Constraint>>,
    extra_kinds: Option<Vec<ExtraKind>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { labels: [(DEFAULT_LABEL.to_owned(), None)].into(), extra_kinds: None }
    }
}

struct RequiredLabels {
    requirements: Vec<Requirement>,
    caches: WorkloadCaches,
}

impl Plugin for RequiredLabels {
    fn manifest() -> Manifest {
        // Metadata would do, but beside the other policies that would be a second watch and a second copy.
        let subscription = |kind: &WorkloadKind| {
            let scaling = (kind.name == "ReplicaSet").then_some("/metadata/generation");
            kind.subscription().changes(["/metadata/labels", "/metadata/ownerReferences"].into_iter().chain(scaling))
        };
        WorkloadKind::ALL
            .iter()
            .map(subscription)
            .fold(Manifest::new("required-labels").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let Settings { labels, extra_kinds } = config.parse()?;
        if labels.is_empty() {
            return Err(Error::permanent("`config.labels` is empty; name a label, as in `labels: {team: {}}`"));
        }
        let requirements = labels.into_iter().map(|(key, constraint)| Requirement::new(key, constraint));
        let subscription = |kind: &ExtraKind| kind.metadata_subscription().changes(["/metadata/labels"]);
        Ok(Self {
            requirements: requirements.collect::<Result<_>>()?,
            caches: WorkloadCaches::with_extra_kinds(extra_kinds.unwrap_or_default(), subscription)?,
        })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let own = self.violations(|key| object.label(key));
        if own.is_empty() {
            return Ok(());
        }
        self.caches.report(event, self.caches.template(object), &own, |owner| {
            self.violations(|key| owner.workload.label(key)) == own
                || labels_for_revisions(owner)
                    .is_some_and(|labels| self.violations(|key| labels.get(key).cloned()) == own)
        })
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        self.caches.on_timer().map(drop)
    }
}

impl RequiredLabels {
    fn violations(&self, label: impl Fn(&str) -> Option<String>) -> Vec<Violation> {
        self.requirements.iter().filter_map(|requirement| requirement.evaluate(&label)).collect()
    }
}

/// The labels that a Deployment gives its ReplicaSets, or a CronJob its Jobs.
fn labels_for_revisions(owner: Template<'_>) -> Option<BTreeMap<String, String>> {
    owner.kind?;
    let of_jobs: Option<BTreeMap<String, String>> = owner.workload.field("/spec/jobTemplate/metadata/labels").ok()?;
    // The API server gives a Job with no labels those of its Pod template.
    of_jobs.filter(|labels| !labels.is_empty()).or_else(|| owner.labels().ok())
}

kubehook_sdk::export!(RequiredLabels);
