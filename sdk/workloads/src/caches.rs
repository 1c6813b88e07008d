use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::{List, WorkloadKind};

/// A plugin's caches of workloads. One that the settings have left out reads as empty.
#[derive(Debug, Default)]
pub struct WorkloadCaches {
    /// The host logs each read of a subscription that does not exist, so none is tried twice.
    left_out: BTreeSet<&'static str>,
}

/// An owner reference, of which a manifest may lack any field.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    controller: Option<bool>,
}

impl WorkloadCaches {
    /// Whether this is a ReplicaSet or a Job whose Deployment or CronJob the plugin also sees.
    ///
    /// Such an object holds a copy of a template, often an old one that nobody can fix. A Pod is never one: it is
    /// what runs, and may have gained containers that no template shows.
    pub fn is_revision(&mut self, workload: &Object) -> Result<bool> {
        let maker = match workload.kind().as_str() {
            "ReplicaSet" => WorkloadKind::find("apps/v1", "Deployment"),
            "Job" => WorkloadKind::find("batch/v1", "CronJob"),
            _ => None,
        };
        let Some(maker) = maker.filter(|maker| !self.left_out.contains(maker.plural)) else { return Ok(false) };
        let owners: List<Owner> = workload.field("/metadata/ownerReferences")?.unwrap_or_default();
        let controller = owners.iter().find(|owner| {
            owner.controller == Some(true)
                && owner.kind.as_deref() == Some(maker.name)
                && owner.api_version.as_deref() == Some(maker.api_version)
        });
        let Some(name) = controller.and_then(|owner| owner.name.clone()) else { return Ok(false) };
        let found = cache::get(maker.plural, &Key { namespace: workload.namespace(), name });
        self.unless_left_out(maker, found).map(|found| found.is_some())
    }

    /// Whether any selected object of this kind passes `test`.
    pub fn any(
        &mut self,
        kind: &WorkloadKind,
        selection: Selection,
        mut test: impl FnMut(&mut Self, &Object) -> Result<bool>,
    ) -> Result<bool> {
        if self.left_out.contains(kind.plural) {
            return Ok(false);
        }
        for found in cache::list(kind.plural, selection) {
            if let Some(workload) = self.unless_left_out(kind, found.map(Some))?
                && test(self, &workload)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn unless_left_out(
        &mut self,
        kind: &WorkloadKind,
        read: Result<Option<Object>, Problem>,
    ) -> Result<Option<Object>> {
        // A bad name or selector is `Invalid` too, and must not pass for a missing subscription.
        let is_left_out =
            || matches!(cache::list(kind.plural, Selection::all().page_size(1)).next(), Some(Err(Problem::Invalid(_))));
        match read {
            Err(Problem::Invalid(_)) if is_left_out() => {
                self.left_out.insert(kind.plural);
                Ok(None)
            }
            other => Ok(other?),
        }
    }
}
