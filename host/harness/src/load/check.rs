//! Finds the steps of a test that cannot work where they are.

use kubehook_cluster::yaml;

use crate::format::{Located, RawSettings, Step, Test};

pub fn error_at(line: u64) -> impl Fn(String) -> yaml::Error {
    move |problem| yaml::Error { line: Some(line), problem }
}

pub fn check_steps(test: &Located<Test<RawSettings>>) -> Result<(), yaml::Error> {
    let has_calls = test.value.steps.iter().any(|step| matches!(step.value, Step::Call(_)));
    let mut state = TestState { has_calls, ..TestState::default() };
    for located in &test.value.steps {
        let Located { line, value: step } = located;
        if let Some(problem) = state.problem_with(step) {
            return Err(error_at(*line)(format!("this `{}` {problem}", step.name())));
        }
        match step {
            Step::Stop | Step::Crash => state.down_since = Some(located),
            Step::Start | Step::Failover => state.down_since = None,
            Step::DropWatch | Step::RestoreWatch => state.is_watch_dropped = !state.is_watch_dropped,
            Step::Post(post) => drop(post.request().map_err(error_at(*line))?),
            Step::Submit(submit) => drop(submit.submitted().map_err(error_at(*line))?),
            Step::Reply(reply) => drop(reply.response().map_err(error_at(*line))?),
            _ => {}
        }
    }
    if let Some(Located { line, value: Step::Crash }) = state.down_since {
        let problem = "this `crash` needs a `start` or a `failover` after it; the host does not come back by itself";
        return Err(error_at(*line)(problem.to_owned()));
    }
    if !test.value.steps.iter().any(|step| matches!(step.value, Step::Expect(_))) {
        return Err(error_at(test.line)("this test expects nothing; give it an `expect` step".to_owned()));
    }
    Ok(())
}

/// What the steps so far have done to the host.
#[derive(Default)]
struct TestState<'a> {
    /// The `stop` or `crash` that took the host down, while it is down.
    down_since: Option<&'a Located<Step<RawSettings>>>,
    is_watch_dropped: bool,
    /// Whether the test has a `call`, and so no host.
    has_calls: bool,
}

impl TestState<'_> {
    fn problem_with(&self, step: &Step<RawSettings>) -> Option<String> {
        let problem = match step {
            Step::Expect(expect) if expect.is_empty() => "expects nothing; for none of a thing, write `output: []`",
            Step::Expect(expect) if expect.requeues.is_some() && !self.has_calls => {
                "has `requeues`, which only a `call` gives; with a host, `advance` to the requeue"
            }
            Step::Expect(expect)
                if self.has_calls
                    && (expect.metrics.is_some() || expect.responses.is_some() || expect.failure_events.is_some()) =>
            {
                "cannot have `metrics`, `responses` or `failureEvents`, since a test with a `call` starts no host"
            }
            Step::Expect(expect) if self.has_calls && !(expect.objects.is_empty() && expect.absent.is_empty()) => {
                "cannot have `objects` or `absent`, since a `call` changes nothing in the cluster; expect its `writes`"
            }
            Step::Call(_) | Step::Expect(_) => return None,
            _ if self.has_calls => "needs a host, and a test with a `call` starts none; put it in a test of its own",
            Step::Post(_)
            | Step::Submit(_)
            | Step::Resync
            | Step::Reload
            | Step::Restart
            | Step::Stop
            | Step::Crash => {
                return self.missing_host();
            }
            Step::Start if self.down_since.is_none() => {
                "needs a `stop` or a `crash` before it; the host starts by itself"
            }
            Step::DropWatch if self.is_watch_dropped => "needs a watch that works",
            Step::RestoreWatch if !self.is_watch_dropped => "needs a `dropWatch` before it",
            _ => return None,
        };
        Some(problem.to_owned())
    }

    /// The problem with a step that needs a host, if the host is down.
    fn missing_host(&self) -> Option<String> {
        let Located { line, value: cause } = self.down_since?;
        let cause = cause.name();
        Some(format!("needs a host that runs; put a `start` or a `failover` after the `{cause}` on line {line}"))
    }
}
