use kubehook_sdk::prelude::*;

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
    /// Each as a clause, such as ``container `app` is privileged``.
    pub faults: fn(&Pod, Version) -> Vec<String>,
    pub way_out: &'static str,
    /// The baseline control that this is a stricter form of.
    pub replaces: Option<&'static Control>,
}

impl Control {
    pub fn judge(&self, pod: &Pod, version: Version) -> Option<Finding> {
        let mut faults = (self.faults)(pod, version);
        if faults.is_empty() {
            return None;
        }
        if faults.len() > MOST_FAULTS {
            let rest = faults.split_off(MOST_FAULTS);
            faults.push(format!("and {} more", rest.len()));
        }
        // Raising the level must not lower the severity of a fault.
        let graver = self.replaces.filter(|baseline| !(baseline.faults)(pod, version).is_empty());
        let finding = Finding::fail(self.rule, format!("{}; {}", faults.join(", "), self.way_out));
        Some(finding.severity(graver.unwrap_or(self).severity).category("Pod Security Standards"))
    }
}
