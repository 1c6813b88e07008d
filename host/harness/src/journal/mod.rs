//! What happened in one test: a timeline for people, and records for expectations.

mod timeline;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Finding, Observer, TraceEvent};
use kubehook_runtime::Observed;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::timeline::{Depth, Timeline};
use crate::report::Failure;

/// With this many calls for one object in one step, and no pause between them, a plugin is in a loop.
const MAX_CALLS_IN_A_ROW: u32 = 1000;
const OWN_WRITES: &str = "its writes keep triggering it";

/// Everything that has happened since the last `expect`.
#[derive(Clone, Default)]
pub struct Records {
    pub output: Vec<Value>,
    pub logs: Vec<Value>,
    pub failures: Vec<Value>,
    pub writes: Vec<Value>,
    pub failure_events: Vec<Value>,
    pub reviews: Vec<Value>,
    pub requests: Vec<Value>,
    pub responses: Vec<Value>,
    pub decisions: Vec<Value>,
    pub requeues: Vec<Value>,
}

impl Records {
    fn lists(&mut self) -> [&mut Vec<Value>; 10] {
        let Self { output, logs, failures, writes, failure_events, reviews, requests, responses, decisions, requeues } =
            self;
        [output, logs, failures, writes, failure_events, reviews, requests, responses, decisions, requeues]
    }
}

/// Records one test, and aborts it at an unexpected failure, a loop or the time limit. Clones share their state.
#[derive(Clone)]
pub struct Journal {
    state: Arc<Mutex<State>>,
    aborted: CancellationToken,
}

struct State {
    timeline: Timeline,
    records: Records,
    /// The line of the current step.
    line: u64,
    allows_failures: bool,
    calls: u64,
    calls_in_a_row: HashMap<String, u32>,
    last_return: Instant,
    /// The start of the test in real time, which passes even while virtual time stands still.
    started: std::time::Instant,
    limit: Duration,
    /// The failure that aborted the test. Nothing is recorded after it.
    abort_cause: Option<Failure>,
}

impl Journal {
    pub fn new(line: u64, limit: Duration) -> Self {
        let state = State {
            timeline: Timeline::starting_now(),
            records: Records::default(),
            line,
            allows_failures: false,
            calls: 0,
            calls_in_a_row: HashMap::new(),
            last_return: Instant::now(),
            started: std::time::Instant::now(),
            limit,
            abort_cause: None,
        };
        Self { state: Arc::new(Mutex::new(state)), aborted: CancellationToken::new() }
    }

    pub fn observer(&self) -> Observer {
        let journal = self.clone();
        Arc::new(move |event| journal.update(|state| state.observe(event)))
    }

    pub fn begin_step(&self, line: u64, text: &str, allows_failures: bool) {
        self.update(|state| {
            state.line = line;
            state.allows_failures = allows_failures;
            state.calls_in_a_row.clear();
            state.timeline.add(Depth::Step, &format!("line {line}: {text}"));
        });
    }

    pub fn record_host_action(&self, text: &str) {
        self.update(|state| state.timeline.add(Depth::Call, text));
    }

    pub fn record_write(&self, text: &str, record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Effect, text);
            state.records.writes.push(record);
        });
    }

    pub fn record_failure_event(&self, text: &str, record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Call, text);
            state.records.failure_events.push(record);
        });
    }

    pub fn record_review(&self, text: &str, record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Effect, text);
            state.records.reviews.push(record);
        });
    }

    pub fn record_request(&self, text: &str, record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Effect, text);
            state.records.requests.push(record);
        });
    }

    pub fn record_response(&self, text: &str, record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Call, text);
            state.records.responses.push(record);
        });
    }

    pub fn record_decision(&self, text: &str, details: &[String], record: Value) {
        self.update(|state| {
            state.timeline.add(Depth::Call, text);
            details.iter().for_each(|detail| state.timeline.add(Depth::Effect, detail));
            state.records.decisions.push(record);
        });
    }

    /// Records what a `call` step did.
    pub fn record_call(&self, observed: Observed) {
        let text = |entry: &Value, key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        self.update(|state| {
            state.timeline.add_call(&observed.call, 1);
            let writes =
                observed.writes.iter().map(|write| format!("{} {}", text(write, "verb"), text(write, "object")));
            let requests =
                observed.requests.iter().map(|sent| format!("{} {}", text(sent, "method"), text(sent, "url")));
            let logs = observed.logs.iter().map(|log| format!("logs {}: {}", text(log, "level"), text(log, "message")));
            writes.chain(requests).chain(logs).for_each(|line| state.timeline.add(Depth::Effect, &line));
            for failure in &observed.failures {
                state.observe(TraceEvent::Failed {
                    handler: &text(failure, "handler"),
                    subject: failure["object"].as_str(),
                    message: &text(failure, "message"),
                    permanent: failure["permanent"] == true,
                });
            }
            let records = &mut state.records;
            records.writes.extend(observed.writes);
            records.reviews.extend(observed.reviews);
            records.requests.extend(observed.requests);
            records.decisions.extend(observed.decisions);
            records.requeues.extend(observed.requeues);
            records.output.extend(observed.output);
            records.logs.extend(observed.logs);
        });
    }

    pub fn calls(&self) -> u64 {
        self.state.lock().calls
    }

    pub fn records(&self) -> Records {
        self.state.lock().records.clone()
    }

    /// Forgets the records that an `expect` has accounted for.
    pub fn consume(&self, mut seen: Records) {
        for (list, seen) in self.state.lock().records.lists().into_iter().zip(seen.lists()) {
            list.drain(..seen.len());
        }
    }

    pub fn timeline(&self) -> Vec<String> {
        self.state.lock().timeline.lines()
    }

    /// Creates a failure at the line of the current step.
    pub fn failure(&self, problem: impl Into<String>) -> Failure {
        Failure::new(self.state.lock().line, problem)
    }

    pub fn timed_out(&self) -> Failure {
        self.state.lock().timed_out()
    }

    /// Fails the test at the current step, unless it has failed already.
    pub fn abort(&self, problem: String) {
        self.update(|state| state.abort_cause = Some(Failure::new(state.line, problem)));
    }

    /// Runs `steps` until they end or the test is aborted. The cause of an abort wins over the result of `steps`.
    pub async fn unless_aborted(&self, steps: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let result = tokio::select! {
            biased;
            () = self.aborted.cancelled() => Ok(()),
            result = steps => result,
        };
        self.state.lock().abort_cause.clone().map_or(result, Err)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if state.abort_cause.is_none() {
            change(&mut state);
        }
        if state.abort_cause.is_some() {
            self.aborted.cancel();
        }
    }
}

impl State {
    fn observe(&mut self, event: TraceEvent<'_>) {
        match event {
            TraceEvent::Called { handler, subject, detail, attempt } => {
                let call = [Some(handler), subject].into_iter().flatten().collect::<Vec<_>>().join(" ");
                let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
                self.timeline.add_call(&format!("{call}{detail}"), attempt);
                self.count_call(subject.unwrap_or(handler));
            }
            TraceEvent::Returned => self.last_return = Instant::now(),
            TraceEvent::Printed(bytes) => {
                for line in String::from_utf8_lossy(bytes).lines() {
                    self.timeline.add(Depth::Effect, &format!("prints {line}"));
                    self.records.output.push(line.into());
                }
            }
            TraceEvent::Logged(level, message) => {
                let level = level.as_str().to_lowercase();
                self.timeline.add(Depth::Effect, &format!("logs {level}: {message}"));
                self.records.logs.push(json!({"level": level, "message": message}));
            }
            TraceEvent::Failed { handler, subject, message, permanent } => {
                let how = if permanent { "fails permanently" } else { "fails" };
                self.timeline.add(Depth::Effect, &format!("{handler} {how}: {message}"));
                let record = json!({"handler": handler, "object": subject, "message": message, "permanent": permanent});
                self.records.failures.push(record);
                if !self.allows_failures {
                    let what = subject.map_or_else(|| handler.to_owned(), |subject| format!("{handler} of {subject}"));
                    let failure = Failure::new(self.line, format!("{what} failed, which the test does not expect"));
                    self.abort_cause = Some(failure.with_detail(message));
                }
            }
            TraceEvent::Reported(findings) => {
                for Finding { result, rule, message, .. } in findings {
                    self.timeline.add(Depth::Effect, &format!("reports {result} {rule}: {message}"));
                }
            }
            TraceEvent::Throttled => {
                self.records.failures.push(json!({"handler": "loop", "message": OWN_WRITES, "permanent": false}));
                if !self.allows_failures {
                    self.abort_cause =
                        Some(self.failure_with_cycle(&format!("the plugin never settles: {OWN_WRITES}")));
                }
            }
            _ => {}
        }
        if self.abort_cause.is_none() && self.started.elapsed() > self.limit {
            self.abort_cause = Some(self.timed_out());
        }
    }

    fn count_call(&mut self, subject: &str) {
        self.calls += 1;
        if Instant::now() > self.last_return {
            self.calls_in_a_row.clear();
        }
        let count = self.calls_in_a_row.entry(subject.to_owned()).or_default();
        *count += 1;
        if *count == MAX_CALLS_IN_A_ROW {
            let problem = format!("the plugin never settles: it had {MAX_CALLS_IN_A_ROW} calls in a row for {subject}");
            self.abort_cause = Some(self.failure_with_cycle(&problem));
        }
    }

    fn timed_out(&self) -> Failure {
        self.failure_with_cycle(&format!("the test did not end within its time limit of {:?}", self.limit))
    }

    fn failure_with_cycle(&self, problem: &str) -> Failure {
        let detail = self.timeline.cycle().map(|cycle| format!("it repeats this:\n{}", cycle.join("\n")));
        Failure::new(self.line, problem).with_detail(detail.unwrap_or_default())
    }
}
