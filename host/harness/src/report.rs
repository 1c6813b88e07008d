//! The results of tests, and their text form. The text has no real times in it, so equal runs print the same.

use std::fmt::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use kubehook_cluster::text::one_line;

/// A failure shows this many of the last lines of its timeline.
const SHOWN_TIMELINE_LINES: usize = 40;
const INDENT: &str = "        ";

/// How the tests of a suite ended, in their order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The outcome of each test.
    pub outcomes: Vec<Outcome>,
}

/// How one test ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The test's file.
    pub file: PathBuf,
    /// The line on which the test starts.
    pub line: u64,
    /// The test's name.
    pub name: String,
    /// The module that the test started with.
    pub module: PathBuf,
    /// Whether the test passed.
    pub status: TestStatus,
    /// The steps, the calls that each step caused, and their effects. Only the last 5,000 lines are kept.
    pub timeline: Vec<String>,
    /// The real time that the test took.
    pub duration: Duration,
}

/// Whether a test passed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TestStatus {
    /// Every expectation held.
    Passed,
    /// The test stopped at this failure.
    Failed(Failure),
    /// The test did not run on the real cluster, for this reason.
    MemoryOnly(String),
}

/// Why a test failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The line of the expectation or the step.
    pub line: u64,
    /// What is wrong, in a sentence.
    pub problem: String,
    /// A diff, the plugin's own message, or the loop that it is in. It may be empty.
    pub detail: String,
}

impl Failure {
    pub(crate) fn new(line: u64, problem: impl Into<String>) -> Self {
        Self { line, problem: problem.into(), detail: String::new() }
    }

    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

impl Outcome {
    /// The line that is printed above the tests of this test's file.
    pub fn heading(&self) -> String {
        one_line(&format!("{} ({})", self.file.display(), self.module.display())) + "\n"
    }

    /// The test's status and name, and the cause of a failure. With `verbose`, the whole timeline follows.
    pub fn describe(&self, verbose: bool) -> String {
        let name = one_line(&self.name);
        let mut text = match &self.status {
            TestStatus::Passed => format!("  ok    {name}\n"),
            TestStatus::Failed(_) => format!("  FAIL  {name}\n"),
            TestStatus::MemoryOnly(reason) => format!("  skip  {name} (memory-only: {})\n", one_line(reason)),
        };
        for line in self.explain(verbose).lines() {
            writeln!(text, "{}{line}", if line.is_empty() { "" } else { INDENT }).ok();
        }
        text
    }

    pub(crate) fn explain(&self, verbose: bool) -> String {
        let mut lines = Vec::new();
        if let TestStatus::Failed(Failure { line, problem, detail }) = &self.status {
            let summary = format!("{}:{line}: {problem}", self.file.display());
            for paragraph in [&summary, detail].into_iter().filter(|paragraph| !paragraph.is_empty()) {
                lines.extend(paragraph.lines().map(one_line).chain([String::new()]));
            }
        }
        if !self.timeline.is_empty() && (verbose || !lines.is_empty()) {
            let hidden = if verbose { 0 } else { self.timeline.len().saturating_sub(SHOWN_TIMELINE_LINES) };
            lines.push(match hidden {
                0 => "what happened:".to_owned(),
                _ => format!("what happened last (--verbose has the {hidden} lines before):"),
            });
            lines.extend(self.timeline[hidden..].iter().cloned().chain([String::new()]));
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

impl Report {
    /// Whether no test failed.
    pub fn has_passed(&self) -> bool {
        self.count(|status| matches!(status, TestStatus::Failed(_))) == 0
    }

    /// The totals, such as `3 passed, 1 failed`.
    pub fn summary(&self) -> String {
        let passed = self.count(|status| *status == TestStatus::Passed);
        let failed = self.count(|status| matches!(status, TestStatus::Failed(_)));
        match self.outcomes.len() - passed - failed {
            0 => format!("{passed} passed, {failed} failed"),
            skipped => format!("{passed} passed, {failed} failed, {skipped} memory-only"),
        }
    }

    pub(crate) fn by_file(&self) -> impl Iterator<Item = &[Outcome]> {
        self.outcomes.chunk_by(|a, b| a.file == b.file)
    }

    fn count(&self, is_counted: impl Fn(&TestStatus) -> bool) -> usize {
        self.outcomes.iter().filter(|outcome| is_counted(&outcome.status)).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for outcomes in self.by_file() {
            f.write_str(&outcomes[0].heading())?;
            outcomes.iter().try_for_each(|outcome| f.write_str(&outcome.describe(false)))?;
        }
        writeln!(f, "\n{}", self.summary())
    }
}
