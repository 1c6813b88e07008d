//! Running a suite: each test on a tokio runtime of its own, with the compiled code shared.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kubehook_cluster::{ApiServer, Clock, ConnectOptions, MemoryCluster};
use kubehook_informer::PROGRESS_TARGET;
use kubehook_sandbox::{Compiled, Sandbox};
use rayon::prelude::*;
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

use crate::load::Plan;
use crate::run::{Journal, Run, Venue};
use crate::world::Fence;
use crate::{Error, Failure, Outcome, Report, Suite, Verdict};

/// 2030-01-01T00:00:00Z, when a test starts unless it says otherwise.
const FIRST_DATE: Duration = Duration::from_secs(1_893_456_000);
const SEED: u64 = 1;
/// How many tests in memory run side by side before their outcomes are passed on.
const BATCH: usize = 64;
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(120);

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

    /// Runs them on a real cluster instead. The options must name a kubeconfig file or a context.
    #[must_use]
    pub fn on_cluster(self, options: ConnectOptions) -> Self {
        Self { cluster: Some(options), ..self }
    }

    /// How much real time one test may take.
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
        let _shared_code = threads.install(|| block_on(false, self.compile(suite)))?;
        let mut outcomes = Vec::new();
        // On a cluster, two tests could define the same kind.
        for batch in suite.tests.chunks(if self.cluster.is_some() { 1 } else { BATCH }) {
            let batch: Vec<_> =
                threads.install(|| batch.par_iter().map(|plan| self.test(plan)).collect::<Result<_, _>>())?;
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

    /// A module that does not compile is left to fail in each of its tests, as a load.
    async fn compile(&self, suite: &Suite) -> Vec<Compiled> {
        let versions = suite.tests.iter().flat_map(Plan::versions);
        let modules: HashMap<_, _> = versions.map(|version| (version.module.digest(), &version.module)).collect();
        let _compiling = tracing::info_span!(target: PROGRESS_TARGET, "compiling", what = "the plugins under test");
        let compiled = futures::future::join_all(modules.values().map(|module| self.sandbox.compile(module))).await;
        compiled.into_iter().flatten().collect()
    }

    fn test(&self, plan: &Plan) -> Result<Outcome, Error> {
        let started = Instant::now();
        let judge = |(result, timeline): Played| (result.map_or_else(Verdict::Failed, |()| Verdict::Passed), timeline);
        let (verdict, timeline) = match (&self.cluster, &plan.memory_only) {
            (None, _) => judge(block_on(true, self.in_memory(plan))?),
            (Some(options), None) => judge(block_on(false, self.on(options, plan))??),
            (Some(_), Some(reason)) => (Verdict::MemoryOnly(reason.clone()), Vec::new()),
        };
        let (file, module) = (plan.file.clone(), plan.first_version.module_path.clone());
        Ok(Outcome {
            file,
            line: plan.line,
            name: plan.name.clone(),
            module,
            verdict,
            timeline,
            duration: started.elapsed(),
        })
    }

    async fn in_memory(&self, plan: &Plan) -> Played {
        let clock = Clock::simulated(plan.date.unwrap_or(SystemTime::UNIX_EPOCH + FIRST_DATE), SEED);
        let (cluster, journal) = (MemoryCluster::new(clock.clone()), Journal::new(plan.line, self.time_limit));
        cluster.require_namespaces();
        let venue = Venue { cluster: Arc::new(cluster), clock, is_real: false };
        let result = self.unless_stopped(&journal, Run::new(plan, &self.sandbox, venue, journal.clone()).play()).await;
        (result, journal.timeline())
    }

    async fn on(&self, options: &ConnectOptions, plan: &Plan) -> Result<Played, Error> {
        let fence = Fence::new(ApiServer::connect(options).await.map_err(|error| Error(error.to_string()))?);
        let journal = Journal::new(plan.line, self.time_limit);
        let venue = Venue { cluster: Arc::new(fence.clone()), clock: Clock::system(), is_real: true };
        let mut run = Run::new(plan, &self.sandbox, venue, journal.clone());
        let played = tokio::time::timeout(self.time_limit, self.unless_stopped(&journal, run.play())).await;
        let (result, timeline) = (played.unwrap_or_else(|_| Err(journal.overtime())), journal.timeline());

        let stopped = run.stop_host().await.map_err(|problem| Failure::new(plan.line, problem));
        let cleared = tokio::time::timeout(CLEAN_UP_WITHIN, fence.clear()).await;
        let late = |_| Err(format!("the test's namespaces were not removed within {CLEAN_UP_WITHIN:?}"));
        let cleared = cleared.unwrap_or_else(late).map_err(|problem| Failure::new(plan.line, problem));
        Ok((result.and(stopped).and(cleared), timeline))
    }

    async fn unless_stopped(
        &self,
        journal: &Journal,
        play: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        self.stopped.run_until_cancelled(play).await.unwrap_or_else(|| Err(journal.failure("it was stopped")))
    }
}

/// How a test ended, and its timeline.
type Played = (Result<(), Failure>, Vec<String>);

fn block_on<T>(has_virtual_time: bool, work: impl Future<Output = T>) -> Result<T, Error> {
    let runtime = Builder::new_current_thread().enable_all().start_paused(has_virtual_time).build();
    Ok(runtime.map_err(|error| Error(format!("cannot start a runtime: {error}")))?.block_on(work))
}
