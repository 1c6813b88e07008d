//! Findings as JUnit XML: a suite for each policy, and a case for each finding or clean object.

use std::collections::BTreeMap;

use anyhow::Result;
use kubehook_capabilities::FindingResult;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::check::audit::{Audit, Entry, HOST, Subject};

/// The characters that XML forbids and that quick-junit leaves in.
const NONCHARACTERS: [char; 2] = ['\u{fffe}', '\u{ffff}'];

pub fn render(audit: &Audit) -> Result<String> {
    let mut cases: BTreeMap<&str, Vec<TestCase>> = audit.policies.iter().map(|name| (&**name, Vec::new())).collect();
    for subject in &audit.subjects {
        let object = subject.object.as_ref().map(ToString::to_string);
        let name = object.or_else(|| subject.location.as_ref().map(ToString::to_string));
        for entry in &subject.entries {
            let case = case(audit, name.as_deref().unwrap_or(&entry.policy), entry);
            cases.entry(&entry.policy).or_default().push(located(case, subject));
        }
        let is_clean = |policy: &str| subject.entries.iter().all(|entry| &*entry.policy != policy);
        for policy in subject.evaluated_by.iter().filter(|policy| is_clean(policy)) {
            let case = TestCase::new(name.as_deref().unwrap_or(policy), TestCaseStatus::success());
            cases.entry(policy).or_default().push(located(case, subject));
        }
    }
    if !audit.notes.is_empty() {
        cases.entry(HOST).or_default();
    }
    let mut report = Report::new("kubehook");
    for (policy, mut cases) in cases {
        let mut suite = TestSuite::new(policy);
        for case in &mut cases {
            case.set_classname(policy);
        }
        suite.add_test_cases(cases);
        if policy == HOST {
            suite.set_system_out(audit.notes.join("\n"));
        }
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?.replace(NONCHARACTERS, "\u{fffd}"))
}

fn case(audit: &Audit, subject: &str, entry: &Entry) -> TestCase {
    let mut status = match entry.outcome() {
        FindingResult::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        FindingResult::Skip => TestCaseStatus::skipped(),
        _ if audit.fails_check(entry) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::success(),
    };
    let finding = entry.finding();
    status.set_message(entry.explanation()).set_type(finding.severity.to_string());
    let mut case = TestCase::new(format!("{subject}: {}", finding.rule), status);
    case.set_system_out(format!("{} ({}): {}", entry.outcome(), finding.severity, entry.explanation()));
    case
}

fn located(mut case: TestCase, subject: &Subject) -> TestCase {
    if let Some(location) = &subject.location {
        case.extra.insert("file".into(), (*location.origin.file).into());
        case.extra.insert("line".into(), location.origin.line.to_string().into());
        case.extra.extend(location.other_template().map(|template| ("template".into(), template.into())));
    }
    case
}
