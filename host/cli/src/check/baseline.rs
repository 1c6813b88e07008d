//! The findings that a team has accepted for now, so that only new ones fail a check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use kubehook_capabilities::FindingResult;
use kubehook_cluster::{bounded, yaml};
use serde::{Deserialize, Serialize};

use super::audit::{Audit, Entry, HOST, Subject, counted};
use super::paths;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

/// What tells one finding from another, from run to run. It has no line, since edits elsewhere in a file move that.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<String>,
    policy: String,
    rule: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

impl Identity {
    pub fn of(subject: &Subject, entry: &Entry) -> Self {
        let finding = entry.finding();
        Self {
            file: file_of(subject),
            object: subject.object.as_ref().map(ToString::to_string),
            policy: entry.policy.to_string(),
            rule: finding.rule.clone(),
            container: finding.container.clone(),
            message: finding.message.clone(),
            digest: entry.digest.clone(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: u32,
    /// A finding that occurs twice is listed twice.
    findings: Vec<Identity>,
}

impl Baseline {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let bytes = bounded::read_file(file, MAX_BYTES)?;
            let baseline: Self = serde_json::from_str(&yaml::decode(&bytes).map_err(|error| anyhow!(error.problem))?)?;
            ensure!(baseline.version == VERSION, "its version is {}, and not {VERSION}", baseline.version);
            Ok(baseline)
        };
        read().with_context(|| format!("cannot read the baseline {}, which --write-baseline writes", file.display()))
    }

    /// Lists the findings of `audit` in `file`, sorted and one to a line, so that a diff shows each change.
    pub fn write(file: &Path, audit: &Audit) -> Result<Self> {
        let shown = file.display();
        ensure!(!audit.has_unloaded_plugin, "a plugin did not load, so the baseline {shown} is not written");
        let is_other_file = file.metadata().is_ok_and(|found| found.len() > 0) && Self::read(file).is_err();
        ensure!(!is_other_file, "{shown} is not a baseline, so it is not overwritten; remove it first");

        let accepted = audit.entries().filter(|(_, entry)| can_be_accepted(entry));
        let mut findings: Vec<_> = accepted.map(|(subject, entry)| Identity::of(subject, entry)).collect();
        findings.sort();
        let lines = findings.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let text = format!("{{\"version\": {VERSION}, \"findings\": [\n{}\n]}}\n", lines.join(",\n"));
        fs::write(file, text).with_context(|| format!("cannot write the baseline {shown}"))?;
        Ok(Self { version: VERSION, findings })
    }

    /// Marks the findings that the baseline lists.
    pub fn apply(self, audit: &mut Audit) {
        let mut unmatched = BTreeMap::<Identity, usize>::new();
        self.findings.into_iter().for_each(|identity| *unmatched.entry(identity).or_default() += 1);
        for subject in &mut audit.subjects {
            for index in 0..subject.entries.len() {
                let entry = &subject.entries[index];
                if can_be_accepted(entry)
                    && let Some(left @ 1..) = unmatched.get_mut(&Identity::of(subject, entry))
                {
                    *left -= 1;
                    subject.entries[index].is_baselined = true;
                }
            }
        }
        // A check of some files says nothing about the findings of others.
        let checked: BTreeSet<_> = audit.subjects.iter().map(file_of).collect();
        let fixed =
            unmatched.iter().filter(|(identity, _)| checked.contains(&identity.file)).map(|(_, left)| left).sum();
        if fixed > 0 {
            let findings = counted(fixed, "finding");
            audit.notes.push(format!("{findings} of the baseline no longer occurred; --write-baseline drops them"));
        }
    }
}

/// A policy's own error is never accepted, since it would hide whatever the policy finds later.
fn can_be_accepted(entry: &Entry) -> bool {
    match entry.result.result() {
        FindingResult::Fail => true,
        FindingResult::Error => &*entry.policy == HOST,
        _ => false,
    }
}

fn file_of(subject: &Subject) -> Option<String> {
    Some(paths::normalized(&*subject.location.as_ref()?.origin.file).to_string_lossy().into_owned())
}
