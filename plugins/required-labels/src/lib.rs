//! Requires labels, and optionally limits their values.

mod requirement;

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::requirement::{Constraint, Requirement};

/// The first of Kubernetes' recommended labels.
const DEFAULT_LABEL: &str = "app.kubernetes.io/name";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    labels: BTreeMap<String, Option<Constraint>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { labels: [(DEFAULT_LABEL.to_owned(), None)].into() }
    }
}

struct RequiredLabels {
    requirements: Vec<Requirement>,
    caches: WorkloadCaches,
}

impl Plugin for RequiredLabels {
    fn manifest() -> Manifest {
        // Metadata would do, but beside the other policies that would be a second watch and a second copy.
        let subscription =
            |kind: &WorkloadKind| kind.subscription().changes(["/metadata/labels", "/metadata/ownerReferences"]);
        WorkloadKind::ALL
            .iter()
            .map(subscription)
            .fold(Manifest::new("required-labels").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let Settings { labels } = config.parse()?;
        if labels.is_empty() {
            return Err(Error::permanent("`config.labels` is empty; name a label, as in `labels: {team: {}}`"));
        }
        let requirements = labels.into_iter().map(|(key, constraint)| Requirement::new(key, constraint));
        Ok(Self { requirements: requirements.collect::<Result<_>>()?, caches: WorkloadCaches::default() })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        if !self.caches.is_revision(object)? {
            for finding in self.requirements.iter().filter_map(|requirement| requirement.judge(object)) {
                event.report(finding.severity(Severity::Low).category("Labels"));
            }
        }
        Ok(())
    }
}

kubehook_sdk::export!(RequiredLabels);
