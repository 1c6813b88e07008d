//! A report as the XML that CI systems read.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::error::Error;
use crate::report::{Outcome, Report, TestStatus};

impl Report {
    /// Formats the report as JUnit XML, with a suite for each file.
    pub fn to_junit(&self) -> Result<String, Error> {
        let mut report = quick_junit::Report::new("kubehook");
        report.set_time(self.outcomes.iter().map(|outcome| outcome.duration).sum());
        for outcomes in self.by_file() {
            let mut suite = TestSuite::new(outcomes[0].file.display().to_string());
            suite.set_time(outcomes.iter().map(|outcome| outcome.duration).sum());
            suite.add_test_cases(outcomes.iter().map(case));
            report.add_test_suite(suite);
        }
        report.to_string().map_err(|error| Error(format!("cannot write JUnit XML: {error}")))
    }
}

fn case(outcome: &Outcome) -> TestCase {
    let mut status = match &outcome.status {
        TestStatus::Passed => TestCaseStatus::success(),
        TestStatus::Failed(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TestStatus::MemoryOnly(_) => TestCaseStatus::skipped(),
    };
    match &outcome.status {
        TestStatus::Passed => &mut status,
        TestStatus::Failed(failure) => status.set_message(&failure.problem).set_description(outcome.explain(false)),
        TestStatus::MemoryOnly(reason) => status.set_message(format!("memory-only: {reason}")),
    };
    let mut case = TestCase::new(&outcome.name, status);
    let file = outcome.file.display().to_string();
    case.set_classname(&file).set_time(outcome.duration);
    case.extra.extend([("file".into(), file.into()), ("line".into(), outcome.line.to_string().into())]);
    case
}
