//! Playing one test, step by step.

mod host;
mod journal;
mod timeline;
mod verify;

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Clock, Writer};
use kubehook_informer::Options;
use kubehook_ops::Host;
use kubehook_runtime::{FindingsSink, PluginFiles, Refusal, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use tokio::time::{Instant, sleep, timeout};

use self::host::TestHost;
pub use self::journal::Journal;
use crate::Failure;
use crate::format::{Expect, Located, Overlay, Post, Step};
use crate::load::{Plan, Version};
use crate::world::{Actor, Disk, Stage, Web, message};

/// On the virtual clock, so long that nothing should ever wait for it.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How long an `expect` waits for what a real cluster does by itself, such as collecting garbage.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(20);
const CLUSTER_POLL: Duration = Duration::from_millis(100);

/// Where a test runs.
pub struct Venue {
    pub cluster: Arc<dyn Writer>,
    pub clock: Clock,
    pub is_real: bool,
}

pub struct Run<'a> {
    plan: &'a Plan,
    sandbox: &'a Sandbox,
    venue: Venue,
    journal: Journal,
    actor: Actor,
    stage: Stage,
    web: Arc<Web>,
    disk: Disk,
    host: Option<TestHost>,
    version: &'a Version,
    later_versions: slice::Iter<'a, Version>,
    saves: u64,
}

impl<'a> Run<'a> {
    pub fn new(plan: &'a Plan, sandbox: &'a Sandbox, venue: Venue, journal: Journal) -> Self {
        Self {
            plan,
            sandbox,
            actor: Actor(Arc::clone(&venue.cluster)),
            stage: Stage::new(Arc::clone(&venue.cluster), journal.clone()),
            web: Arc::new(Web::new(journal.clone())),
            disk: Disk::default(),
            host: None,
            version: &plan.first_version,
            later_versions: plan.later_versions.iter(),
            saves: 0,
            venue,
            journal,
        }
    }

    /// Plays the steps, up to the first thing that fails the test.
    pub async fn play(&mut self) -> Result<(), Failure> {
        let journal = self.journal.clone();
        journal.unless_aborted(self.play_steps()).await
    }

    /// Stops the host, once its running call has ended.
    pub async fn stop_host(&mut self) -> Result<(), String> {
        match self.host.take() {
            Some(host) => host.shut_down().await,
            None => Ok(()),
        }
    }

    async fn play_steps(&mut self) -> Result<(), Failure> {
        let (plan, journal) = (self.plan, self.journal.clone());
        let fail = |problem: String| journal.failure(problem);
        self.disk.fill(&plan.files).map_err(|error| fail(format!("cannot write the test's files: {error}")))?;
        self.actor.apply(plan.objects.bodies()).await.map_err(fail)?;

        let first_deed = plan.steps.iter().position(|step| !step.value.is_stub());
        for (index, Located { line, value: step }) in plan.steps.iter().enumerate() {
            let allows_failures = next_expect(&plan.steps[index..]).is_some_and(Expect::allows_failures);
            if first_deed == Some(index) {
                journal.begin_step(plan.line, "the host starts", allows_failures);
                self.start_host().await.map_err(fail)?;
                self.settle().await?;
            }
            journal.begin_step(*line, &describe(step), allows_failures);
            match step {
                Step::Expect(expect) => self.expect(expect).await?,
                _ => {
                    self.perform(*line, step).await.map_err(fail)?;
                    self.settle().await?;
                }
            }
        }
        self.host.iter().try_for_each(TestHost::check_health).map_err(fail)?;
        let unused = (self.web.unused().map(|line| (line, "no request got this reply")))
            .or(self.stage.unused().map(|line| (line, "no write came that could fail")));
        unused.map_or(Ok(()), |(line, problem)| Err(Failure::new(line, problem)))
    }

    async fn perform(&mut self, line: u64, step: &Step<Overlay>) -> Result<(), String> {
        match step {
            Step::Apply(objects) => self.actor.apply(objects.bodies()).await?,
            Step::Patch(body) => self.actor.patch(body).await?,
            Step::Delete(reference) => self.actor.delete(reference).await?,
            Step::Resync => self.host.iter().for_each(|host| host.runtime().resync()),
            Step::Advance(span) => {
                sleep(span.0).await;
                // What is due at this very moment may have been woken after this task.
                tokio::task::yield_now().await;
            }
            Step::Configure(_) => {
                self.version = self.later_versions.next().unwrap_or(self.version);
                self.reload()?;
            }
            Step::Reload => self.reload()?,
            Step::Stop => self.stop_host().await?,
            Step::Start | Step::Restart => {
                self.stop_host().await?;
                self.start_host().await?;
            }
            Step::DropWatch => self.stage.drop_watches(),
            Step::RestoreWatch => match &self.host {
                Some(host) => host.relist(&self.stage).await,
                None => self.stage.restore_watches(),
            },
            Step::FailNextWrite(refusal) => self.stage.fail_next_write(line, *refusal),
            Step::Reply(reply) => self.web.stub(line, reply.clone()),
            Step::Post(post) => self.post(post).await?,
            Step::Expect(_) => {}
        }
        Ok(())
    }

    async fn post(&self, post: &Post) -> Result<(), String> {
        let endpoints = self.host.as_ref().map(|host| host.runtime().endpoints()).unwrap_or_default();
        let response = match endpoints.get(&self.plan.plugin).and_then(|endpoint| endpoint.acquire()) {
            Err(Refusal::Closed) => return Err("a `post` needs `inbound` in the settings".to_owned()),
            Err(refusal) => refusal.response(),
            Ok(permit) => permit.submit(post.request()?).await.unwrap_or_else(Refusal::response),
        };
        let (status, mut record) = (response.status().as_u16(), message(response.headers(), response.body()));
        record["status"] = status.into();
        self.journal.response(
            format!("the answer is {status} {}", String::from_utf8_lossy(response.body())).trim_end(),
            record,
        );
        Ok(())
    }

    async fn expect(&mut self, expect: &Expect) -> Result<(), Failure> {
        let deadline = Instant::now() + CLUSTER_PATIENCE;
        loop {
            let records = self.journal.records();
            match self.verify(expect, &records).await {
                Err(_) if self.venue.is_real && Instant::now() < deadline => sleep(CLUSTER_POLL).await,
                result => return result.inspect(|()| self.journal.discharge(&records)),
            }
            self.settle().await?;
        }
    }

    async fn settle(&self) -> Result<(), Failure> {
        let Some(host) = &self.host else { return Ok(()) };
        let settled = if self.venue.is_real {
            host.settle_on_cluster(&self.journal).await
        } else {
            timeout(FOR_EVER, host.settle()).await.unwrap_or_else(|_| Err("the plugin never settles".to_owned()))
        };
        settled.map_err(|problem| self.journal.failure(problem))
    }

    async fn start_host(&mut self) -> Result<(), String> {
        let mut informers = Options::default();
        informers.clock = self.venue.clock.clone();
        if !self.venue.is_real {
            // Renewing each watch every virtual minute would be most of the cost of a long `advance`.
            informers.silence = FOR_EVER;
        }
        let mut options = RuntimeOptions::default();
        options.findings_sink = FindingsSink::Caller;
        options.observer = Some(self.journal.observer());
        options.transport = Some(Arc::<Web>::clone(&self.web));
        options.environment = Some(self.plan.env.clone());
        let plugin = self.save()?;
        let builder = Host::builder(Arc::new(self.stage.clone()), self.sandbox.clone())
            .plugins(vec![plugin])
            .informer_options(informers)
            .runtime_options(options);
        self.host = Some(TestHost::start(builder, self.journal.clone()).await?);
        Ok(())
    }

    fn reload(&mut self) -> Result<(), String> {
        let plugin = self.save()?;
        if let Some(host) = &mut self.host {
            host.reload(plugin);
        }
        Ok(())
    }

    /// The plugin's files, as if they had just been saved.
    fn save(&mut self) -> Result<PluginFiles, String> {
        let Version { settings_path, settings, module_path, module } = self.version;
        let mut settings = settings.clone();
        self.disk.redirect(&mut settings).map_err(|error| format!("cannot make the granted folders: {error}"))?;
        self.saves += 1;
        let module = (module_path.clone(), module.clone());
        Ok(PluginFiles::new(&self.plan.plugin, settings_path.clone(), settings, module, self.saves))
    }
}

fn next_expect(steps: &[Located<Step<Overlay>>]) -> Option<&Expect> {
    steps.iter().find_map(|step| if let Step::Expect(expect) = &step.value { Some(&**expect) } else { None })
}

fn describe(step: &Step<Overlay>) -> String {
    match step {
        Step::Advance(span) => format!("advance {}", humantime::format_duration(span.0)),
        _ => step.name().to_owned(),
    }
}
