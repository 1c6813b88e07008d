use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{Location, Violation};

use crate::pod::Pod;
use crate::version::Version;

/// A message names this many faults, so that the host's limit on its length does not cut off the way out.
const MOST_FAULTS: usize = 6;

/// One row of the standards.
pub struct Control {
    pub rule: &'static str,
    /// The first version that has this control.
    pub since: Version,
    pub severity: Severity,
    pub faults: fn(&Pod<'_>, Version) -> Vec<Fault>,
    pub way_out: &'static str,
    /// The baseline control that this is a stricter form of.
    pub replaces: Option<&'static Control>,
}

/// One field that a control forbids.
pub struct Fault {
    pub location: Location,
    /// Such as ``container `app` is privileged``.
    pub clause: String,
}

/// A control that a Pod fails, at one version.
pub struct Failure {
    pub control: &'static Control,
    pub version: Version,
    pub faults: Vec<Fault>,
}

impl Failure {
    /// One violation, or one for each container if several are at fault.
    pub fn into_violations(self, pod: &Pod<'_>) -> impl Iterator<Item = Violation> {
        let Self { control, version, faults } = self;
        // Raising the level must not lower the severity of a fault.
        let baseline = control.replaces.unwrap_or(control);
        let at_baseline = control.replaces.into_iter().flat_map(|baseline| (baseline.faults)(pod, version));
        let graver = BTreeSet::from_iter(at_baseline.map(|fault| fault.location.field));
        let rated = faults.into_iter().map(|Fault { location, clause }| {
            let severity = if graver.contains(&location.field) { baseline.severity } else { control.severity };
            (location, (severity, clause))
        });
        Location::group(rated.collect()).into_iter().map(move |(location, faults)| {
            let (severities, mut clauses): (Vec<_>, Vec<_>) = faults.into_iter().unzip();
            let omitted = clauses.split_off(clauses.len().min(MOST_FAULTS));
            clauses.extend((!omitted.is_empty()).then(|| format!("and {} more", omitted.len())));
            Violation {
                rule: control.rule,
                severity: severities.into_iter().max().unwrap_or(control.severity),
                category: "Pod Security Standards",
                message: format!("{}; {}", clauses.join(", "), control.way_out),
                omitted,
                location,
            }
        })
    }
}
