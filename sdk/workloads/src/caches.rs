use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::{List, WorkloadKind};

/// A plugin's caches of workloads. One that the settings have left out reads as empty.
#[derive(Debug, Default)]
pub struct WorkloadCaches {
    /// The names of the subscriptions that last as long as this instance, once they have been asked for.
    declared: BTreeSet<String>,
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
        let Some(maker) = maker.filter(|maker| self.is_subscribed(maker)) else { return Ok(false) };
        let owners: List<Owner> = workload.field("/metadata/ownerReferences")?.unwrap_or_default();
        let controller = owners.iter().find(|owner| {
            owner.controller == Some(true)
                && owner.kind.as_deref() == Some(maker.name)
                && owner.api_version.as_deref() == Some(maker.api_version)
        });
        let Some(name) = controller.and_then(|owner| owner.name.clone()) else { return Ok(false) };
        Ok(cache::get(maker.plural, &Key { namespace: workload.namespace(), name })?.is_some())
    }

    /// Whether any selected object of this kind passes `test`.
    pub fn any(
        &mut self,
        kind: &WorkloadKind,
        selection: Selection,
        mut test: impl FnMut(&mut Self, &Object) -> Result<bool>,
    ) -> Result<bool> {
        if !self.is_subscribed(kind) {
            return Ok(false);
        }
        for workload in cache::list(kind.plural, selection) {
            if test(self, &workload?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_subscribed(&mut self, kind: &WorkloadKind) -> bool {
        if self.declared.contains(kind.plural) {
            return true;
        }
        let current = subscriptions::current();
        self.declared.extend(current.iter().filter(|own| !own.dynamic).map(|own| own.name.clone()));
        current.iter().any(|own| own.name == kind.plural)
    }
}
