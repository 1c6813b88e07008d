//! What one policy says about one object.

use std::sync::Arc;

use kubehook_capabilities::{Finding, FindingResult};
use kubehook_cluster::Object;

use crate::spec::{Override, Waiver};

/// One policy's results for one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The plugin's name.
    pub policy: Arc<str>,
    /// The object, as far as its subscription keeps it.
    pub object: Object,
    /// The results, sorted by rule.
    pub results: Vec<PolicyResult>,
    pub(crate) is_dry_run: bool,
}

/// A finding, after the overrides and waivers have been applied.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PolicyResult {
    /// The finding, with the result and the severity that the overrides give it.
    pub finding: Finding,
    /// The waiver that turns the finding into a skip.
    pub waiver: Option<Arc<Waiver>>,
    /// The finding as the plugin reported it, if an override has changed it.
    original: Option<Box<Finding>>,
}

impl PolicyResult {
    /// A result that no waiver covers.
    pub fn of(finding: Finding) -> Self {
        Self { finding, waiver: None, original: None }
    }

    /// A result that no waiver covers, as `overrides` change it.
    pub(crate) fn overridden(reported: Finding, overrides: &[Override]) -> Self {
        match Override::apply(overrides, &reported) {
            Some(finding) => Self { finding, waiver: None, original: Some(Box::new(reported)) },
            None => Self::of(reported),
        }
    }

    /// The finding as the plugin reported it.
    pub fn reported(&self) -> &Finding {
        self.original.as_deref().unwrap_or(&self.finding)
    }

    /// The finding's result, or a skip if it is waived.
    pub fn result(&self) -> FindingResult {
        if self.waiver.is_some() { FindingResult::Skip } else { self.finding.result }
    }

    /// The finding's message, with the waiver if there is one.
    pub fn explanation(&self) -> String {
        let message = &self.finding.message;
        self.waiver.as_ref().map_or_else(|| message.clone(), |waiver| format!("{message} ({waiver})"))
    }
}
