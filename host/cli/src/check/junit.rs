//! Findings as JUnit XML: a suite for each policy, and a case for each finding or clean object.

use std::collections::BTreeMap;

use anyhow::Result;
use kubehook_capabilities::FindingResult;
use kubehook_runtime::PolicyResult;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::audit::{Audit, LocatedEvaluation};

pub fn render(audit: &Audit) -> Result<String> {
    let mut cases = BTreeMap::<&str, Vec<TestCase>>::new();
    for LocatedEvaluation { evaluation, origin } in &audit.evaluations {
        let object = evaluation.object.to_string();
        let clean = evaluation.results.is_empty().then(|| TestCase::new(&object, TestCaseStatus::success()));
        let object_cases = evaluation.results.iter().map(|result| case(audit, &object, result)).chain(clean);
        cases.entry(&evaluation.policy).or_default().extend(object_cases.map(|mut case| {
            let location =
                origin.iter().flat_map(|origin| [("file", origin.file.to_string()), ("line", origin.line.to_string())]);
            case.extra.extend(location.map(|(key, value)| (key.into(), value.into())));
            case
        }));
    }
    for failure in &audit.plugin_failures {
        cases.entry(&failure.policy).or_default().push(case(audit, &failure.policy, &failure.result));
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

fn case(audit: &Audit, subject: &str, result: &PolicyResult) -> TestCase {
    let mut status = match result.result() {
        FindingResult::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        FindingResult::Skip => TestCaseStatus::skipped(),
        _ if audit.fails_check(result) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::success(),
    };
    status.set_message(result.explanation()).set_type(result.finding.severity.to_string());
    let mut case = TestCase::new(format!("{subject}: {}", result.finding.rule), status);
    case.set_system_out(format!("{} ({}): {}", result.result(), result.finding.severity, result.explanation()));
    case
}
