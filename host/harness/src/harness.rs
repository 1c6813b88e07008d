//! Runs a suite: each test on a tokio runtime of its own, with the compiled code shared.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kubehook_cluster::{ApiServer, Clock, ConnectOptions, MemoryCluster};
use kubehook_informer::PROGRESS_TARGET;
use kubehook_sandbox::{Compiled, Sandbox};
use rayon::prelude::*;
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

use crate::error::Error;
use crate::fixture::{IsolatedCluster, TEST_MANAGER};
use crate::journal::Journal;
use crate::load::{Suite, TestPlan};
use crate::report::{Failure, Outcome, Report, TestStatus};
use crate::run::{TestCluster, TestRun};

/// A test starts at 2030-01-01T00:00:00Z, unless it sets a date.
const DEFAULT_DATE: Duration = Duration::from_secs(1_893_456_000);
/// Seeds the plugin's random numbers and the host's jitter, so that every run of a test is the same.
const SEED: u64 = 1;
/// How many tests in memory run side by side before their outcomes are passed on.
const BATCH_SIZE: usize = 64;
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs tests. Clones share the engine, and are stopped together.
#[derive(Clone)]
pub struct Harness {
    sandbox: Sandbox,
    cluster: Option<ConnectOptions>,
    time_limit: Duration,
    stopped: CancellationToken,
}

impl Harness {
    /// A harness that runs tests in memory, each for at most a minute of real time.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, cluster: None, time_limit: Duration::from_secs(60), stopped: CancellationToken::new() }
    }

    /// Runs the tests on a real cluster instead. The options must name a kubeconfig file or a context.
    #[must_use]
    pub fn on_cluster(self, options: ConnectOptions) -> Self {
        Self { cluster: Some(options), ..self }
    }

    /// Sets how much real time one test may take.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Ends the running tests and starts no more. What they made on a cluster is still removed.
    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// Runs the suite on threads of its own, and hands each outcome to `progress`, in order.
    pub fn run(&self, suite: &Suite, mut progress: impl FnMut(&Outcome)) -> Result<Report, Error> {
        self.check_cluster(suite)?;
        let threads = rayon::ThreadPoolBuilder::new().thread_name(|_| "test".to_owned()).build();
        let threads = threads.map_err(|error| Error(format!("cannot start threads: {error}")))?;
        let _shared_code = threads.install(|| block_on(Time::Real, self.compile(suite)))?;
        let mut outcomes = Vec::new();
        // On a cluster, tests run one at a time, since two could install the same CRD.
        for batch in suite.tests.chunks(if self.cluster.is_some() { 1 } else { BATCH_SIZE }) {
            let batch: Vec<_> =
                threads.install(|| batch.par_iter().map(|plan| self.run_test(plan)).collect::<Result<_, _>>())?;
            batch.iter().for_each(&mut progress);
            outcomes.extend(batch);
            if self.stopped.is_cancelled() {
                return Err(Error("the tests were stopped".to_owned()));
            }
        }
        Ok(Report { outcomes })
    }

    fn check_cluster(&self, suite: &Suite) -> Result<(), Error> {
        let problem = match &self.cluster {
            Some(ConnectOptions { kubeconfig: None, context: None }) => {
                "tests write to the cluster, so the current context is not enough: name a kubeconfig file or a context"
            }
            Some(_) if suite.tests.iter().all(|plan| plan.memory_only.is_some()) => {
                "every test is memory-only, so none can run on a cluster"
            }
            _ => return Ok(()),
        };
        Err(Error(problem.to_owned()))
    }

    /// Compiles each module once. A module that does not compile fails to load in each of its tests.
    async fn compile(&self, suite: &Suite) -> Vec<Compiled> {
        let versions = suite.tests.iter().flat_map(TestPlan::versions);
        let modules: HashMap<_, _> = versions.map(|version| (version.module.digest(), &version.module)).collect();
        let _compiling = tracing::info_span!(target: PROGRESS_TARGET, "compiling", what = "the plugins under test");
        let compiled = futures::future::join_all(modules.values().map(|module| self.sandbox.compile(module)));
        let compiled = self.stopped.run_until_cancelled(compiled).await.unwrap_or_default();
        compiled.into_iter().flatten().collect()
    }

    fn run_test(&self, plan: &TestPlan) -> Result<Outcome, Error> {
        let started = Instant::now();
        let TestResult { status, timeline } = match (&self.cluster, &plan.memory_only) {
            (None, _) => block_on(Time::Virtual, self.run_in_memory(plan))?,
            (Some(options), None) => block_on(Time::Real, self.run_on_cluster(options, plan))??,
            (Some(_), Some(reason)) => {
                TestResult { status: TestStatus::MemoryOnly(reason.clone()), timeline: Vec::new() }
            }
        };
        Ok(Outcome {
            file: plan.file.clone(),
            line: plan.line,
            name: plan.name.clone(),
            module: plan.first_version.module_path.clone(),
            status,
            timeline,
            duration: started.elapsed(),
        })
    }

    async fn run_in_memory(&self, plan: &TestPlan) -> TestResult {
        let clock = Clock::simulated(plan.date.unwrap_or(SystemTime::UNIX_EPOCH + DEFAULT_DATE), SEED);
        let memory = MemoryCluster::new(clock.clone());
        memory.require_namespaces();
        plan.kinds.iter().for_each(|resource| memory.serve(resource.clone()));
        memory.skip_validation_for(TEST_MANAGER);
        let journal = Journal::new(plan.line, self.time_limit);
        let cluster = TestCluster { api: Arc::new(memory.clone()), clock, memory: Some(memory) };
        let result =
            self.unless_stopped(&journal, TestRun::new(plan, &self.sandbox, cluster, journal.clone()).run()).await;
        TestResult::new(result, journal.timeline())
    }

    async fn run_on_cluster(&self, options: &ConnectOptions, plan: &TestPlan) -> Result<TestResult, Error> {
        let server = ApiServer::connect(options).await.map_err(|error| Error(error.to_string()))?;
        let isolated = IsolatedCluster::new(server);
        let journal = Journal::new(plan.line, self.time_limit);
        let cluster = TestCluster { api: Arc::new(isolated.clone()), clock: Clock::system(), memory: None };
        let mut test = TestRun::new(plan, &self.sandbox, cluster, journal.clone());
        let result = tokio::time::timeout(self.time_limit, self.unless_stopped(&journal, test.run())).await;
        let result = result.unwrap_or_else(|_| Err(journal.timed_out()));
        let timeline = journal.timeline();

        let stopped = test.stop_host().await;
        let cleaned = tokio::time::timeout(CLEAN_UP_TIMEOUT, isolated.clean_up()).await;
        let late = |_| Err(format!("the test's namespaces were not removed within {CLEAN_UP_TIMEOUT:?}"));
        let teardown = stopped.and(cleaned.unwrap_or_else(late)).map_err(|problem| Failure::new(plan.line, problem));
        Ok(TestResult::new(result.and(teardown), timeline))
    }

    async fn unless_stopped(
        &self,
        journal: &Journal,
        steps: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        self.stopped.run_until_cancelled(steps).await.unwrap_or_else(|| Err(journal.failure("it was stopped")))
    }
}

/// How a test ended, and its timeline.
struct TestResult {
    status: TestStatus,
    timeline: Vec<String>,
}

impl TestResult {
    fn new(result: Result<(), Failure>, timeline: Vec<String>) -> Self {
        Self { status: result.map_or_else(TestStatus::Failed, |()| TestStatus::Passed), timeline }
    }
}

#[derive(PartialEq)]
enum Time {
    Real,
    /// tokio's clock is paused, and jumps ahead whenever every task waits.
    Virtual,
}

fn block_on<T>(time: Time, work: impl Future<Output = T>) -> Result<T, Error> {
    let runtime = Builder::new_current_thread().enable_all().start_paused(time == Time::Virtual).build();
    Ok(runtime.map_err(|error| Error(format!("cannot start a runtime: {error}")))?.block_on(work))
}
