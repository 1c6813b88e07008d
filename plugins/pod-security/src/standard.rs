//! A level at a version: the one in the config, or the one that a Namespace's labels enforce.
//!
//! A Namespace with no `enforce-version` gets the config's version. One whose `enforce-version` is `latest`, or not
//! valid, gets the config's version and at least the default.

use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::control::{Control, Failure};
use crate::pod::Pod;
use crate::version::Version;
use crate::{baseline, restricted};

const LEVEL_LABEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION_LABEL: &str = "pod-security.kubernetes.io/enforce-version";

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Baseline,
    Restricted,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standard {
    pub level: Level,
    pub version: Version,
}

/// A standard, with the controls that apply at its version.
pub struct Controls {
    version: Version,
    controls: Vec<&'static Control>,
}

impl Standard {
    /// What a Namespace enforces, if anything. `self` is the config's standard, which stands in for the cluster's version.
    ///
    /// As on the API server, a level that is not valid is restricted, and such a version is `latest`.
    pub fn enforced_by(self, namespace: &Object) -> Option<Self> {
        let level = match namespace.label(LEVEL_LABEL)?.as_str() {
            "privileged" => return None,
            "baseline" => Level::Baseline,
            _ => Level::Restricted,
        };
        let version = namespace.label(VERSION_LABEL).map_or(self.version, |text| {
            let pinned = Version::parse(&text).filter(|_| text != "latest");
            pinned.unwrap_or_else(|| self.version.max(Version::default())).min(Version::NEWEST)
        });
        Some(Self { level, version })
    }

    /// Each control supersedes an earlier one of its rule, and the one that it `replaces`.
    pub fn controls(self) -> Controls {
        let stricter = match self.level {
            Level::Baseline => &[],
            Level::Restricted => restricted::CONTROLS,
        };
        let mut controls: Vec<&Control> = Vec::new();
        for control in baseline::CONTROLS.iter().chain(stricter).filter(|control| control.since <= self.version) {
            let superseded = control.replaces.unwrap_or(control).rule;
            controls.retain(|earlier| earlier.rule != superseded);
            controls.push(control);
        }
        Controls { version: self.version, controls }
    }
}

impl Controls {
    /// Adds what `pod` fails, apart from the fields that `failures` already have against a form of the same control.
    pub fn evaluate(&self, pod: &Pod<'_>, failures: &mut Vec<Failure>) {
        let baseline_rule = |control: &Control| control.replaces.map_or(control.rule, |baseline| baseline.rule);
        for &control in &self.controls {
            let mut faults = (control.faults)(pod, self.version);
            if faults.is_empty() {
                continue;
            }
            let related = failures.iter().filter(|known| baseline_rule(known.control) == baseline_rule(control));
            let known = BTreeSet::from_iter(related.flat_map(|known| &known.faults).map(|fault| &fault.location));
            faults.retain(|fault| !known.contains(&fault.location));
            match failures.iter_mut().find(|known| known.control.rule == control.rule) {
                Some(known) => known.faults.extend(faults),
                None if faults.is_empty() => {}
                None => failures.push(Failure { control, version: self.version, faults }),
            }
        }
    }
}
