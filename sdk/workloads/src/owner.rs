//! When a ReplicaSet or a Job is left to its owner, so that one fault in a template is one finding.
//!
//! Anyone can write an owner reference. So the owner must exist with that UID, must be evaluated by this plugin, and
//! must have the same faults. A Pod is never left to its owner: it is what runs, and may have gained containers.

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::{List, Template, Violation, WorkloadCaches, WorkloadKind};

const SCALED_TO_ZERO: &str = "this is an old revision with no replicas, which only a rollback would run";

/// An owner reference, of which a manifest may lack any field.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    controller: Option<bool>,
}

impl WorkloadCaches {
    /// Reports an object's violations, unless it has an [`owner`](Self::owner) for which `are_owners` holds.
    ///
    /// They are warnings on a ReplicaSet that its owner has scaled to zero, which runs nothing and cannot be fixed.
    pub fn report(
        &self,
        event: &Event,
        template: Template<'_>,
        violations: &[Violation],
        are_owners: impl FnOnce(Template<'_>) -> bool,
    ) -> Result<()> {
        if violations.is_empty() {
            return Ok(());
        }
        let owner = self.owner(template)?;
        if owner.as_ref().is_some_and(|owner| are_owners(self.template(owner))) {
            return Ok(());
        }
        let is_old_revision =
            owner.is_some() && template.is("ReplicaSet") && template.workload.field("/spec/replicas")? == Some(0_i64);
        for violation in violations {
            let Violation { rule, message, .. } = violation;
            event.report(violation.describe(match is_old_revision {
                true => Finding::warn(rule, format!("{message}; {SCALED_TO_ZERO}")),
                false => Finding::fail(rule, message),
            }));
        }
        Ok(())
    }

    /// The controller of a ReplicaSet or a Job, if it exists and this plugin evaluates it.
    ///
    /// It is a Deployment or a CronJob respectively, or of a kind that is not built in. So it has no such owner itself.
    pub fn owner(&self, template: Template<'_>) -> Result<Option<Object>> {
        let built_in = match template.kind.map(|kind| kind.name) {
            Some("ReplicaSet") => "Deployment",
            Some("Job") => "CronJob",
            _ => return Ok(None),
        };
        let owners: List<Owner> = template.workload.field("/metadata/ownerReferences")?.unwrap_or_default();
        let controller = owners.iter().find(|owner| owner.controller == Some(true));
        let Some(Owner { api_version: Some(api_version), kind: Some(kind), name: Some(name), uid: Some(uid), .. }) =
            controller
        else {
            return Ok(None);
        };
        if WorkloadKind::find(api_version, kind).is_some_and(|kind| kind.name != built_in) {
            return Ok(None);
        }
        let key = Key { namespace: template.workload.namespace(), name: name.clone() };
        for own in subscriptions::current() {
            if own.api_version == *api_version
                && own.kind == *kind
                && coverage::delivers_adds(&own.name)
                && let Some(owner) = cache::get(&own.name, &key)?.filter(|owner| owner.uid() == *uid)
            {
                return Ok(Some(owner));
            }
        }
        Ok(None)
    }

    /// Whether a workload has an [`owner`](Self::owner) whose cached Pod spec and annotations are the same as its own.
    pub fn is_revision(&mut self, workload: &Object) -> Result<bool> {
        let own = self.template(workload);
        let Some(owner) = self.owner(own)? else { return Ok(false) };
        let content = |template: Template<'_>| {
            let spec: Value = template.workload.field(&format!("{}/spec", template.pointer)).ok()??;
            Some((spec, template.annotations().ok()?))
        };
        Ok(content(own).is_some_and(|own| Some(own) == content(self.template(&owner))))
    }
}
