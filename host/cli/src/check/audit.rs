//! The results of a check, independent of the output format.

use std::fmt;
use std::sync::Arc;

use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::manifests::Origin;
use kubehook_cluster::{Kind, ObjectKey, Pointer};
use kubehook_runtime::PolicyResult;
use sha2::{Digest, Sha256};

use crate::exit::Exit;

/// Stands for the policy in the findings that the check itself makes about its input.
pub const HOST: &str = "kubehook";

#[derive(Default)]
pub struct Audit {
    pub subjects: Vec<Subject>,
    /// The policies that ran.
    pub policies: Vec<Arc<str>>,
    /// Lines of the summary, each on something that needs no finding.
    pub notes: Vec<String>,
    pub fail_on: Option<Severity>,
    pub has_unloaded_plugin: bool,
}

/// What findings are about: an object, a file, or with neither the whole run.
#[derive(Default)]
pub struct Subject {
    pub object: Option<ObjectName>,
    pub location: Option<Location>,
    pub entries: Vec<Entry>,
    /// The policies that have evaluated the object, with or without a finding.
    pub evaluated_by: Vec<Arc<str>>,
}

#[derive(Clone)]
pub struct ObjectName {
    pub kind: Kind,
    pub key: ObjectKey,
}

#[derive(Clone)]
pub struct Location {
    pub origin: Origin,
    /// Where the object is in its document.
    pub pointer: Pointer,
    /// The Helm template that the document was rendered from.
    pub template: Option<Arc<str>>,
}

/// One finding of a check.
pub struct Entry {
    pub policy: Arc<str>,
    pub result: PolicyResult,
    /// Stands for input that was not evaluated, so that a baseline stops covering it when it changes.
    pub digest: Option<String>,
    pub is_baselined: bool,
}

impl Audit {
    /// Every finding, with what it is about.
    pub fn entries(&self) -> impl Iterator<Item = (&Subject, &Entry)> {
        self.subjects.iter().flat_map(|subject| subject.entries.iter().map(move |entry| (subject, entry)))
    }

    pub fn fails_check(&self, entry: &Entry) -> bool {
        match entry.outcome() {
            FindingResult::Error => true,
            FindingResult::Fail => self.fail_on.is_some_and(|threshold| entry.finding().severity >= threshold),
            _ => false,
        }
    }

    pub fn exit(&self) -> Exit {
        if self.has_unloaded_plugin {
            Exit::Error
        } else if self.entries().any(|(_, entry)| self.fails_check(entry)) {
            Exit::Failed
        } else {
            Exit::Success
        }
    }
}

impl Subject {
    /// A finding on a file, or with no location on the whole run.
    pub fn of(location: Option<Location>, entry: Entry) -> Self {
        Self { location, entries: vec![entry], ..Self::default() }
    }
}

impl Location {
    pub fn new(file: &str, line: u64) -> Self {
        Self { origin: Origin { file: file.into(), line }, pointer: Pointer::from_steps([]), template: None }
    }

    /// The template, unless it is the file itself.
    pub fn other_template(&self) -> Option<&str> {
        self.template.as_deref().filter(|template| *template != &*self.origin.file)
    }
}

impl Entry {
    pub fn new(policy: Arc<str>, result: PolicyResult) -> Self {
        Self { policy, result, digest: None, is_baselined: false }
    }

    /// A finding of the check itself.
    pub fn of_host(rule: &str, result: FindingResult, message: &str) -> Self {
        let severity = if result == FindingResult::Error { Severity::High } else { Severity::Info };
        Self::new(HOST.into(), PolicyResult::of(Finding::new(rule, result, severity, message)))
    }

    pub fn with_digest_of(self, content: impl AsRef<[u8]>) -> Self {
        Self { digest: Some(format!("{:.32x}", Sha256::digest(content))), ..self }
    }

    pub fn finding(&self) -> &Finding {
        &self.result.finding
    }

    /// The finding's result, or a skip if a waiver or the baseline covers it.
    pub fn outcome(&self) -> FindingResult {
        if self.is_baselined { FindingResult::Skip } else { self.result.result() }
    }

    pub fn explanation(&self) -> String {
        self.result.explanation() + if self.is_baselined { " (in the baseline)" } else { "" }
    }

    /// `POLICY/RULE`.
    pub fn rule_id(&self) -> String {
        format!("{}/{}", self.policy, self.finding().rule)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.key)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.template, self.other_template()) {
            (_, Some(template)) => write!(f, "{}, from {template}", self.origin),
            (Some(template), None) => f.write_str(template),
            (None, None) => self.origin.fmt(f),
        }
    }
}

/// A number with its noun, such as `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
