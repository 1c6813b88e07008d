//! The answer to a review, and its wording.

use std::collections::BTreeSet;

use kubehook_capabilities::Finding;
use kubehook_cluster::text::{one_line, shortened};
use kubehook_cluster::{Object, Pointer};
use serde_json::{Value, json};

use crate::spec::{AdmissionMode, AdmissionSettings};

/// The most lines of a refusal, and the most warnings.
const MAX_LINES: usize = 20;
const MAX_ERROR_BYTES: usize = 512;

/// The answer to a review.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// Why the request is refused, if it is.
    pub denial: Option<Denial>,
    /// Lines for the user, such as kubectl prints.
    pub warnings: Vec<String>,
    /// The operations of a JSON patch to the object.
    pub patch: json_patch::Patch,
    /// Why the plugin could not evaluate the request, whatever the `failurePolicy` made of that.
    pub error: Option<String>,
}

/// A refusal.
#[derive(Debug)]
#[non_exhaustive]
pub struct Denial {
    /// Names the plugin, each rule, and the way out.
    pub message: String,
    /// Whether the cause is an error of the plugin, so that the same request may succeed later.
    pub is_error: bool,
}

/// What a decision counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewOutcome {
    /// The request passed as it was, with no warning.
    Allowed,
    /// The request passed as it was, with a warning.
    Warned,
    /// The request passed with a patch.
    Mutated,
    /// A finding refused the request.
    Refused,
    /// The plugin could not evaluate the request, and `failurePolicy` decided.
    Error,
}

impl ReviewOutcome {
    /// Every outcome.
    pub const ALL: [Self; 5] = [Self::Allowed, Self::Warned, Self::Mutated, Self::Refused, Self::Error];

    /// The outcome's name in the status and the metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Warned => "warned",
            Self::Mutated => "mutated",
            Self::Refused => "refused",
            Self::Error => "error",
        }
    }
}

impl Decision {
    /// What the decision counts as.
    pub fn outcome(&self) -> ReviewOutcome {
        match &self.denial {
            Some(Denial { is_error: false, .. }) => ReviewOutcome::Refused,
            _ if self.error.is_some() => ReviewOutcome::Error,
            _ if !self.patch.is_empty() => ReviewOutcome::Mutated,
            _ if !self.warnings.is_empty() => ReviewOutcome::Warned,
            _ => ReviewOutcome::Allowed,
        }
    }
}

/// What a plugin said about a request, before its settings decide what that means.
#[derive(Default)]
pub(super) struct Evaluated {
    /// The object, once a subscription has covered it.
    pub object: Option<Object>,
    pub failures: Vec<Finding>,
    /// The failures that the old object had too.
    pub old_failures: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub patch: json_patch::Patch,
    pub error: Option<String>,
    /// Whether an error must not refuse the request, since it only removes finalizers from a deleted object.
    pub is_finalizing: bool,
}

impl Evaluated {
    pub fn decide(self, plugin: &str, settings: AdmissionSettings) -> Decision {
        let line = |finding: &Finding| one_line(&format!("{plugin}/{}: {}", finding.rule, finding.message));
        let mut decision = Decision::default();
        let mut warnings: Vec<String> = Vec::new();
        if settings.mode == AdmissionMode::Warn {
            warnings.extend(self.failures.iter().map(line));
            warnings
                .extend(self.patch.iter().map(|change| one_line(&format!("{plugin} would change {}", change.path()))));
        } else if let Some(object) = self.object.as_ref().filter(|_| !self.failures.is_empty()) {
            decision.denial = Some(Denial { message: refusal(plugin, object, &self.failures), is_error: false });
        } else {
            decision.patch = self.patch;
        }
        warnings.extend(self.warnings.iter().map(line));
        warnings.extend(self.old_failures.iter().map(|finding| line(finding) + " (as before this change)"));

        if let Some(error) = &self.error {
            // Later lines may hold a panic's message, which is for the host's log.
            let cause = one_line(&shortened(error.lines().next().unwrap_or_default(), MAX_ERROR_BYTES));
            let message = format!("plugin `{plugin}` could not evaluate the request: {cause}");
            if decision.denial.is_none() && settings.fails_closed() && !self.is_finalizing {
                let way_out = "try again, or ask an administrator to read the host's log; its `failurePolicy` is Fail";
                decision.denial = Some(Denial { message: format!("{message}\n{way_out}"), is_error: true });
            } else {
                warnings.insert(0, message);
            }
        }
        Decision { warnings: limited(warnings), error: self.error, ..decision }
    }
}

fn refusal(plugin: &str, object: &Object, failures: &[Finding]) -> String {
    let lines = failures.iter().map(|finding| one_line(&format!("{}: {}", finding.rule, finding.message)));
    let lines: String = limited(lines.collect()).iter().map(|line| format!("  {line}\n")).collect();
    format!(
        "policy `{plugin}` refuses {}\n{lines}\
         to go on, change the object, or ask an administrator to add this under `waivers` in the policy's settings:\n  \
         {}",
        one_line(&object.to_string()),
        one_line(&waiver(object, failures)),
    )
}

/// The entry of `waivers` that covers these failures, also in the Pods that a workload makes.
fn waiver(object: &Object, failures: &[Finding]) -> String {
    let kind = object.kind();
    let key = object.key();
    let makes_pods = kind.pod_spec_pointer().is_some() && kind.name() != "Pod";
    let prefix = Pointer::from_steps(["metadata", "generateName"]).texts(object.json()).pop();
    let names = match prefix {
        Some(prefix) => vec![format!("{prefix}*")],
        None if makes_pods => vec![key.name().to_owned(), format!("{}-*", key.name())],
        None => vec![key.name().to_owned()],
    };
    let rules: BTreeSet<&str> = failures.iter().map(|finding| finding.rule.as_str()).collect();
    let keys = [
        ("rules", Value::from_iter(rules.into_iter().take(MAX_LINES))),
        ("kinds", Value::from_iter((!makes_pods).then_some(kind.name()))),
        ("namespaces", Value::from_iter(key.namespace())),
        ("names", Value::from(names)),
    ];
    let keys = keys.iter().filter(|(_, list)| *list != json!([]));
    format!("- {{{}reason: WHY}}", String::from_iter(keys.map(|(key, list)| format!("{key}: {list}, "))))
}

/// The first distinct lines, and a count of the others.
fn limited(mut lines: Vec<String>) -> Vec<String> {
    lines.dedup();
    if lines.len() > MAX_LINES {
        let others = lines.drain(MAX_LINES - 1..).count();
        lines.push(format!("and {others} more"));
    }
    lines
}
