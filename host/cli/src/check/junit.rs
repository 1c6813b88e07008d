//! Findings as JUnit XML: a suite for each policy, and a case for each finding or clean object.

use std::collections::BTreeMap;

use anyhow::Result;
use kubehook_capabilities::FindingResult;
use kubehook_runtime::PolicyResult;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::audit::{Audit, Placed};

pub fn render(audit: &Audit) -> Result<String> {
    let mut cases = BTreeMap::<&str, Vec<TestCase>>::new();
    for Placed { verdict, origin } in &audit.verdicts {
        let object = verdict.object.to_string();
        let clean = verdict.results.is_empty().then(|| TestCase::new(&object, TestCaseStatus::success()));
        let own = verdict.results.iter().map(|ruling| case(audit, &object, ruling)).chain(clean);
        cases.entry(&verdict.policy).or_default().extend(own.map(|mut case| {
            let place =
                origin.iter().flat_map(|origin| [("file", origin.file.to_string()), ("line", origin.line.to_string())]);
            case.extra.extend(place.map(|(key, value)| (key.into(), value.into())));
            case
        }));
    }
    for breakdown in &audit.breakdowns {
        cases.entry(&breakdown.policy).or_default().push(case(audit, &breakdown.policy, &breakdown.ruling));
    }
    let mut report = Report::new("kubehook");
    for (policy, mut cases) in cases {
        let mut suite = TestSuite::new(policy);
        for case in &mut cases {
            case.set_classname(policy);
        }
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn case(audit: &Audit, subject: &str, ruling: &PolicyResult) -> TestCase {
    let mut status = match ruling.result() {
        FindingResult::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        FindingResult::Skip => TestCaseStatus::skipped(),
        _ if audit.fails_check(ruling) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::success(),
    };
    status.set_message(ruling.explanation()).set_type(ruling.finding.severity.to_string());
    let mut case = TestCase::new(format!("{subject}: {}", ruling.finding.rule), status);
    case.set_system_out(format!("{} ({}): {}", ruling.result(), ruling.finding.severity, ruling.explanation()));
    case
}
