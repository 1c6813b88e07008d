//! Has a policy evaluate the object of a request, as it would in an audit.
//!
//! The policy gets only the fields that its subscription keeps. If an update fails, the policy evaluates the old
//! object too. A failure with the same rule and message there, and no waiver, is only a warning. Otherwise an object
//! that already breaks the policy could not be edited, finalized or deleted.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubehook_capabilities::{AdmissionRequest, Finding, FindingResult};
use kubehook_cluster::Object;
use serde_json::Value;

use super::decision::Evaluated;
use super::review::Reviewing;
use crate::findings::PolicyResult;
use crate::load::Route;

impl Reviewing<'_> {
    pub async fn validate(&self) -> Evaluated {
        let mut evaluated = Evaluated::default();
        for route in self.pool.routes().iter() {
            if self.covers(route).await
                && let Err(error) = self.validate_for(route, &mut evaluated).await
            {
                evaluated.error.get_or_insert(error);
            }
        }
        evaluated
    }

    async fn validate_for(&self, route: &Route, evaluated: &mut Evaluated) -> Result<(), String> {
        let projection = &route.projection;
        let object = self.decode(route, self.review.object, projection)?;
        if !self.selects(route, &object, self.review.object)? {
            return Ok(());
        }
        evaluated.object = Some(object.clone());
        let old = self.review.old.map(|json| self.decode(route, json, projection)).transpose()?;
        let findings = self.evaluate(route, &object, Some(self.request(old.clone()))).await?;

        let mut before = Vec::new();
        if let Some((old, json)) = old.zip(self.review.old)
            && findings.iter().any(|finding| finding.result == FindingResult::Fail)
            && self.selects(route, &old, json)?
        {
            // If the old object cannot be evaluated, no failure is known to be old.
            before = self.evaluate(route, &old, None).await.unwrap_or_default();
        }
        let old_failures = before.iter().filter(|finding| finding.result == FindingResult::Fail);
        let old_failures: BTreeSet<_> = old_failures.map(|finding| (&finding.rule, &finding.message)).collect();
        for finding in findings {
            match finding.result {
                FindingResult::Error => {
                    evaluated.error.get_or_insert_with(|| format!("{}: {}", finding.rule, finding.message));
                }
                FindingResult::Fail if old_failures.contains(&(&finding.rule, &finding.message)) => {
                    evaluated.old_failures.push(finding);
                }
                FindingResult::Fail => evaluated.failures.push(finding),
                FindingResult::Warn => evaluated.warnings.push(finding),
                FindingResult::Skip | FindingResult::Pass => {}
            }
        }
        Ok(())
    }

    /// The findings on `object` that no waiver covers, as the overrides change them.
    async fn evaluate(
        &self,
        route: &Route,
        object: &Object,
        request: Option<Arc<AdmissionRequest>>,
    ) -> Result<Vec<Finding>, String> {
        let mut findings = self.call(route, object, request).await?.findings;
        findings.sort();
        let version = &self.pool.version;
        let is_waived = |finding: &Finding| {
            let now = self.pool.context.informers.clock().date();
            let mut in_force = version.waivers.iter().filter(|live| live.waiver.expires().is_none_or(|end| now < end));
            in_force.any(|live| live.covers(finding, object))
        };
        let overridden =
            findings.into_iter().map(|finding| PolicyResult::overridden(finding, &version.settings.overrides));
        Ok(overridden.map(|result| result.finding).filter(|finding| !is_waived(finding)).collect())
    }
}

/// Whether an update does nothing but take finalizers off an object that is being deleted.
pub fn only_removes_finalizers(old: &str, new: &str) -> bool {
    let split = |json: &str| {
        let mut object: Value = serde_json::from_str(json).ok()?;
        let metadata = object.get_mut("metadata")?.as_object_mut()?;
        metadata.get("deletionTimestamp").filter(|time| !time.is_null())?;
        metadata.retain(|key, _| key != "managedFields" && key != "resourceVersion");
        let finalizers = metadata.remove("finalizers").and_then(|list| list.as_array().cloned()).unwrap_or_default();
        Some((object, finalizers))
    };
    // The API server refuses new finalizers on such an object.
    split(old).zip(split(new)).is_some_and(|((old, before), (new, after))| old == new && after.len() < before.len())
}
