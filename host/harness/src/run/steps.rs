//! Performs the steps of one test, in order.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Clock, MemoryCluster, Writer};
use kubehook_informer::{Informers, Options};
use kubehook_ops::Host;
use kubehook_runtime::checkpoint::MemoryStore;
use kubehook_runtime::{
    FindingsSink, Leadership, LeadershipSender, Loader, PluginFiles, Refusal, Replay, ReviewOptions, RuntimeOptions,
};
use kubehook_sandbox::Sandbox;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::host::TestHost;
use super::submit::Submission;
use super::verify::Verifier;
use crate::fixture::{HttpStubs, RecordingCluster, ScratchFolders, TestClient, message_record};
use crate::format::{Expect, Located, Post, RawSettings, Step, Submit};
use crate::journal::Journal;
use crate::load::{PluginVersion, TestPlan};
use crate::report::Failure;

/// A timeout on the virtual clock that no working test reaches.
const NEVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How long a standby leads once it has taken over. No `advance` is this long.
const TERM_LENGTH: Duration = NEVER.saturating_mul(100);
/// How long an `expect` waits for what a real cluster does by itself, such as collecting garbage.
const CLUSTER_EXPECT_TIMEOUT: Duration = Duration::from_secs(20);
const CLUSTER_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The cluster that a test runs on, and its clock.
pub struct TestCluster {
    pub api: Arc<dyn Writer>,
    pub clock: Clock,
    /// The cluster behind `api`, unless that is a real one.
    pub memory: Option<MemoryCluster>,
}

impl TestCluster {
    fn is_real(&self) -> bool {
        self.memory.is_none()
    }
}

pub struct TestRun<'a> {
    plan: &'a TestPlan,
    sandbox: &'a Sandbox,
    cluster: TestCluster,
    journal: Journal,
    client: TestClient,
    recording: RecordingCluster,
    http_stubs: Arc<HttpStubs>,
    scratch: ScratchFolders,
    checkpoint: MemoryStore,
    /// The leader, or the standby that waits for a `failover`.
    host: Option<TestHost>,
    /// Lets `host` take over, while it is a standby.
    standby: Option<LeadershipSender>,
    version: &'a PluginVersion,
    later_versions: slice::Iter<'a, PluginVersion>,
    revision: u64,
    /// The findings of the last `call` step.
    call_findings: Vec<Value>,
}

impl<'a> TestRun<'a> {
    pub fn new(plan: &'a TestPlan, sandbox: &'a Sandbox, cluster: TestCluster, journal: Journal) -> Self {
        Self {
            plan,
            sandbox,
            client: TestClient::new(Arc::clone(&cluster.api)),
            recording: RecordingCluster::new(Arc::clone(&cluster.api), journal.clone()),
            http_stubs: Arc::new(HttpStubs::new(journal.clone())),
            scratch: ScratchFolders::default(),
            checkpoint: MemoryStore::default(),
            host: None,
            standby: None,
            version: &plan.first_version,
            later_versions: plan.later_versions.iter(),
            revision: 0,
            call_findings: Vec::new(),
            cluster,
            journal,
        }
    }

    /// Runs the steps, up to the first failure.
    pub async fn run(&mut self) -> Result<(), Failure> {
        let journal = self.journal.clone();
        journal.unless_aborted(self.run_steps()).await
    }

    /// Stops the host, once its running call has ended.
    pub async fn stop_host(&mut self) -> Result<(), String> {
        match self.host.take() {
            Some(host) => host.shut_down().await,
            None => Ok(()),
        }
    }

    async fn run_steps(&mut self) -> Result<(), Failure> {
        let plan = self.plan;
        let journal = self.journal.clone();
        let fail = |problem: String| journal.failure(problem);
        self.scratch.fill(&plan.files).map_err(|error| fail(format!("cannot write the test's files: {error}")))?;
        self.client.apply(plan.objects.bodies()).await.map_err(fail)?;

        if plan.has_calls() {
            return self.run_calls().await;
        }
        let first_action = plan.steps.iter().position(|step| !step.value.is_stub());
        for (index, Located { line, value: step }) in plan.steps.iter().enumerate() {
            let allows_failures = next_expect(&plan.steps[index..]).is_some_and(Expect::allows_failures);
            if first_action == Some(index) {
                journal.begin_step(plan.line, "the host starts", allows_failures);
                self.start_host(Leadership::default()).await.map_err(fail)?;
                self.settle().await.map_err(fail)?;
            }
            journal.begin_step(*line, &describe(step), allows_failures);
            match step {
                Step::Expect(expect) => self.expect(expect).await?,
                _ => {
                    self.perform(*line, step, &plan.steps[index + 1..]).await.map_err(fail)?;
                    self.settle().await.map_err(fail)?;
                }
            }
        }
        self.host.iter().try_for_each(TestHost::check_health).map_err(fail)?;
        let unused = (self.http_stubs.unused_stub_line().map(|line| (line, "no request got this reply")))
            .or(self.recording.replies.unused_line().map(|line| (line, "no request got this reply")))
            .or(self.recording.unused_fault_line().map(|line| (line, "no write came that could fail")));
        unused.map_or(Ok(()), |(line, problem)| Err(Failure::new(line, problem)))
    }

    /// Runs a test whose steps are `call` and `expect`.
    async fn run_calls(&mut self) -> Result<(), Failure> {
        let plan = self.plan;
        let journal = self.journal.clone();
        let fail = |problem: String| journal.failure(problem);
        let files = self.plugin_files().map_err(fail)?;
        let cluster = Arc::clone(&self.cluster.api);
        let informers = Informers::new(Arc::clone(&cluster) as _, self.informer_options());
        let mut options = RuntimeOptions::default();
        options.environment = Some(plan.env.clone());
        let open =
            async { Replay::open(&Loader::new(self.sandbox.clone(), cluster, informers, options)?, &files).await };
        let mut replay = open.await.map_err(|error| fail(format!("the plugin does not load: {error}")))?;
        for (index, Located { line, value: step }) in plan.steps.iter().enumerate() {
            journal.begin_step(
                *line,
                step.name(),
                next_expect(&plan.steps[index..]).is_some_and(Expect::allows_failures),
            );
            match step {
                Step::Call(call) => {
                    let observed = replay
                        .call(call)
                        .await
                        .map_err(|problem| fail(format!("this `call` cannot be made: {problem}")))?;
                    self.call_findings.clone_from(&observed.findings);
                    journal.record_call(observed);
                }
                Step::Expect(expect) => self.expect(expect).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn perform(
        &mut self,
        line: u64,
        step: &Step<RawSettings>,
        later_steps: &[Located<Step<RawSettings>>],
    ) -> Result<(), String> {
        match step {
            Step::Apply(objects) => self.client.apply(objects.bodies()).await?,
            Step::Patch(body) => self.client.patch(body).await?,
            Step::Delete(reference) => self.client.delete(reference).await?,
            Step::Submit(submit) => self.submit(submit, next_expect(later_steps)).await?,
            Step::Resync => self.host.iter().for_each(|host| host.runtime().resync()),
            Step::Advance(span) => {
                sleep(span.0).await;
                // A timer that is due at this same instant may have been woken after this task, so let it run first.
                tokio::task::yield_now().await;
            }
            Step::Configure(_) => {
                self.version = self.later_versions.next().unwrap_or(self.version);
                self.reload()?;
            }
            Step::Reload => self.reload()?,
            Step::Stop => self.take_leader(ends_in_failover(later_steps)).await?.shut_down().await?,
            Step::Crash => drop(self.take_leader(ends_in_failover(later_steps)).await?),
            Step::Start | Step::Restart => {
                self.stop_host().await?;
                self.start_host(Leadership::default()).await?;
            }
            Step::Failover => self.fail_over().await?,
            Step::Compact => self.cluster.memory.iter().for_each(MemoryCluster::compact),
            Step::DropWatch => self.recording.drop_watches(),
            Step::RestoreWatch => match &self.host {
                Some(host) => host.relist(&self.recording).await,
                None => self.recording.restore_watches(),
            },
            Step::FailNextWrite(fault) => self.recording.fail_next_write(line, *fault),
            Step::ClusterReply(reply) => self.recording.replies.add(line, reply.clone()),
            Step::Reply(reply) => self.http_stubs.add(line, reply.clone()),
            Step::Post(post) => self.post(post).await?,
            Step::Call(_) | Step::Expect(_) => {}
        }
        Ok(())
    }

    /// Returns the leader, for the caller to end. With `leaves_standby`, a standby starts and syncs while it still runs.
    async fn take_leader(&mut self, leaves_standby: bool) -> Result<TestHost, String> {
        let leader = self.host.take().ok_or("the host is down already")?;
        if leaves_standby {
            self.journal.record_host_action("a standby starts");
            let standby = LeadershipSender::default();
            self.start_host(standby.leadership()).await?;
            self.standby = Some(standby);
            self.settle().await?;
        }
        Ok(leader)
    }

    /// Makes the standby the leader. No Lease is written, since that would change the UIDs and versions of later objects.
    async fn fail_over(&mut self) -> Result<(), String> {
        if self.standby.is_none() {
            self.take_leader(true).await?.shut_down().await?;
        }
        if let Some(standby) = self.standby.take() {
            self.journal.record_host_action("the standby takes over");
            standby.grant(Instant::now() + TERM_LENGTH);
        }
        Ok(())
    }

    async fn submit(&self, submit: &Submit, next_expect: Option<&Expect>) -> Result<(), String> {
        let write = self.client.prepare(submit.submitted()?).await?;
        // The request's Namespace may be new.
        self.settle().await?;
        let endpoints = self.host.iter().flat_map(|host| host.runtime().admission().all());
        let endpoint = endpoints.map(|(_, endpoint)| endpoint).next().ok_or("the host is down")?;
        let submission = Submission { client: &self.client, endpoint: &endpoint, journal: &self.journal, submit };
        match submission.run(write).await? {
            Some(refusal) if next_expect.is_none_or(|expect| expect.decisions.is_none()) => {
                Err(format!("the request was refused, which the test does not expect\n{refusal}"))
            }
            _ => Ok(()),
        }
    }

    async fn post(&self, post: &Post) -> Result<(), String> {
        let endpoints = self.host.as_ref().map(|host| host.runtime().endpoints()).unwrap_or_default();
        let response = match endpoints.get(&self.plan.plugin).and_then(|endpoint| endpoint.acquire()) {
            Err(Refusal::Closed) => return Err("a `post` needs `inbound` in the settings".to_owned()),
            Err(refusal) => refusal.response(),
            Ok(permit) => permit.submit(post.request()?).await.unwrap_or_else(Refusal::response),
        };
        let status = response.status().as_u16();
        let mut record = message_record(response.headers(), response.body());
        record["status"] = status.into();
        self.journal.record_response(
            format!("the answer is {status} {}", String::from_utf8_lossy(response.body())).trim_end(),
            record,
        );
        Ok(())
    }

    async fn expect(&mut self, expect: &Expect) -> Result<(), Failure> {
        let deadline = Instant::now() + CLUSTER_EXPECT_TIMEOUT;
        let defaults = self.cluster.memory.clone().unwrap_or_else(|| MemoryCluster::new(self.cluster.clock.clone()));
        loop {
            let records = self.journal.records();
            let mut verifier = Verifier {
                client: &self.client,
                defaults: &defaults,
                host: self.host.as_ref(),
                call_findings: &self.call_findings,
                scratch: &mut self.scratch,
            };
            match verifier.verify(expect, &records).await {
                Err(_) if self.cluster.is_real() && Instant::now() < deadline => sleep(CLUSTER_POLL_INTERVAL).await,
                result => return result.map(|()| self.journal.consume(records)),
            }
            self.settle().await.map_err(|problem| self.journal.failure(problem))?;
        }
    }

    async fn settle(&self) -> Result<(), String> {
        let Some(host) = &self.host else { return Ok(()) };
        if self.cluster.is_real() {
            host.settle_on_cluster(&self.journal).await
        } else {
            timeout(NEVER, host.settle()).await.unwrap_or_else(|_| Err("the plugin never settles".to_owned()))
        }
    }

    fn informer_options(&self) -> Options {
        let mut options = Options::default();
        options.clock = self.cluster.clock.clone();
        if !self.cluster.is_real() {
            // Renewing each watch every virtual minute would be most of the cost of a long `advance`.
            options.silence = NEVER;
        }
        options
    }

    async fn start_host(&mut self, leadership: Leadership) -> Result<(), String> {
        let mut options = RuntimeOptions::default();
        options.findings_sink = FindingsSink::Caller;
        options.observer = Some(self.journal.observer());
        options.transport = Some(Arc::<HttpStubs>::clone(&self.http_stubs));
        options.environment = Some(self.plan.env.clone());
        options.leadership = leadership;
        options.admission = Some(ReviewOptions::default());
        options.checkpoint = Some(Arc::new(self.checkpoint.clone()));
        let plugin = self.plugin_files()?;
        let builder = Host::builder(Arc::new(self.recording.clone()), self.sandbox.clone())
            .plugins(vec![plugin])
            .informer_options(self.informer_options())
            .runtime_options(options);
        self.host = Some(TestHost::start(builder, self.journal.clone()).await?);
        Ok(())
    }

    fn reload(&mut self) -> Result<(), String> {
        let plugin = self.plugin_files()?;
        if let Some(host) = &mut self.host {
            host.reload(plugin);
        }
        Ok(())
    }

    /// The plugin's files with a new revision, as if they had just been saved.
    fn plugin_files(&mut self) -> Result<PluginFiles, String> {
        let PluginVersion { settings_path, settings, module_path, module } = self.version;
        let mut settings = settings.clone();
        self.scratch.redirect(&mut settings).map_err(|error| format!("cannot make the granted folders: {error}"))?;
        self.revision += 1;
        let module = (module_path.clone(), module.clone());
        Ok(PluginFiles::new(&self.plan.plugin, settings_path.clone(), settings, module, self.revision))
    }
}

fn next_expect(steps: &[Located<Step<RawSettings>>]) -> Option<&Expect> {
    steps.iter().find_map(|step| if let Step::Expect(expect) = &step.value { Some(&**expect) } else { None })
}

/// Whether the downtime that begins before these steps ends with a `failover`.
fn ends_in_failover(steps: &[Located<Step<RawSettings>>]) -> bool {
    let end = steps.iter().map(|step| &step.value).find(|step| step.ends_downtime());
    matches!(end, Some(Step::Failover))
}

fn describe(step: &Step<RawSettings>) -> String {
    match step {
        Step::Advance(span) => format!("advance {}", humantime::format_duration(span.0)),
        _ => step.name().to_owned(),
    }
}
