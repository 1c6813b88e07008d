//! Leader election on a Lease, by client-go's rules, so that client-go's tools and candidates can share the Lease.
//!
//! - Every write has the resourceVersion that was last read as its precondition.
//! - A Lease has expired when it has not changed for its duration, by this process's monotonic clock. The timestamps
//!   in the Lease are only for people.
//! - The leadership ends one renew deadline after the last successful renewal *began*. No other candidate saw that
//!   renewal earlier, so the leadership ends before any of them can consider the Lease expired.
//! - A candidate that is not ready, or does not match the last leader, leaves a free Lease to the others for a while.
//!   That is 2.7 retry periods, and at most 15 seconds. It then leads, so that a broken plugin stops no other.
//! - The time between the renew deadline and the lease duration is for requests that have already left the host.

mod holder;
mod record;
mod shard_group;
mod times;

use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{FieldSelector, ObjectKey, Query, Reason, SourceError, Writer};
use kubehook_informer::{Informers, Options, Supervisor};
use kubehook_runtime::{Leadership, LeadershipSender, Monitor};
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use self::holder::Holder;
use self::record::{LeaseLock, LeaseSpec, Observed};
use self::shard_group::ShardGroup;
pub use self::shard_group::ShardLease;
pub use self::times::LeaseTimes;
use crate::readiness::plugin_not_ready_reason;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a candidate that leaves a free Lease to the others checks whether it has become ready itself.
const READINESS_INTERVAL: Duration = Duration::from_millis(20);

/// Which Lease a host competes for, and how.
#[derive(Clone, Debug)]
pub struct LeaseOptions {
    /// The namespace and name of the Lease.
    pub key: ObjectKey,
    /// How long the Lease lasts, and how often it is renewed.
    pub times: LeaseTimes,
    /// The Lease that all shards hold together, if the host is one of several shards.
    pub shard: Option<ShardLease>,
}

/// The host that holds the Lease `key`, unless it has stopped renewing it.
pub async fn current_leader(cluster: Arc<dyn Writer>, key: ObjectKey) -> Result<Option<String>, SourceError> {
    let spec = LeaseLock::new(cluster, key)?.read().await?.map(|record| record.spec);
    Ok(spec.filter(LeaseSpec::looks_current).and_then(|spec| spec.holder().map(str::to_owned)))
}

/// A read-only view of an [`Election`].
#[derive(Clone)]
pub struct ElectionHandle {
    leadership: Leadership,
    status: watch::Receiver<ElectionStatus>,
}

/// What one candidate knows about the election.
#[derive(Clone, Debug)]
pub struct ElectionStatus {
    pub lease: ObjectKey,
    pub identity: String,
    pub is_leader: bool,
    /// The holder of the Lease when it was last read.
    pub holder: Option<String>,
    /// Why the last attempt to read or write the Lease failed.
    pub problem: Option<String>,
    /// Why this host cannot stand in for the one that leads.
    pub mismatch: Option<String>,
}

impl ElectionHandle {
    /// The right to act, which is held while this host leads.
    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    pub fn status(&self) -> ElectionStatus {
        ElectionStatus { is_leader: self.leadership.is_held(), ..self.status.borrow().clone() }
    }
}

/// An election whose task has started. Dropping it stops the renewals, and does not release the Lease.
pub struct RunningElection {
    /// The task holds this lock for as long as it lives. So the Lease can still be released after the task panics.
    election: Arc<Mutex<Election>>,
    task: AbortOnDropHandle<()>,
}

impl RunningElection {
    /// Ends the leadership, and releases the Lease if this host holds it.
    pub async fn resign(self, supervisor: &Supervisor) {
        let Self { election, task } = self;
        task.abort();
        task.await.ok();
        let resign = async move { election.lock().await.resign().await };
        supervisor.spawn("the release of the Lease", resign).await.ok();
    }
}

/// One candidate's part in the election.
pub struct Election {
    lock: LeaseLock,
    times: LeaseTimes,
    identity: String,
    leadership: LeadershipSender,
    status: watch::Sender<ElectionStatus>,
    observed: Observed,
    group: Option<ShardGroup>,
    plugins: Monitor,
}

enum Attempt {
    Won,
    /// Another candidate holds the Lease, which expires at this instant unless it is renewed.
    Lost(Instant),
    /// The Lease is free, and is left to ready candidates until this instant.
    Yielded(Instant),
}

impl Election {
    /// Creates a candidate. Its identity is the host name, which in a Pod is the Pod's name, and a random suffix.
    pub fn new(
        cluster: Arc<dyn Writer>,
        LeaseOptions { key, times, shard }: LeaseOptions,
    ) -> Result<Self, SourceError> {
        let group = shard.map(|shard| ShardGroup::new(Arc::clone(&cluster), shard)).transpose()?;
        let lock = LeaseLock::new(cluster, key.clone())?;
        let identity = format!("{}_{:016x}", rustix::system::uname().nodename().to_string_lossy(), fastrand::u64(..));
        let status = ElectionStatus {
            lease: key,
            identity: identity.clone(),
            is_leader: false,
            holder: None,
            problem: Some("it has not been read yet".to_owned()),
            mismatch: None,
        };
        Ok(Self {
            lock,
            times,
            identity,
            leadership: LeadershipSender::default(),
            status: watch::Sender::new(status),
            observed: Observed::default(),
            group,
            plugins: Monitor::default(),
        })
    }

    pub fn handle(&self) -> ElectionHandle {
        ElectionHandle { leadership: self.leadership.leadership(), status: self.status.subscribe() }
    }

    /// Starts the task that competes for the Lease, on behalf of `plugins`.
    pub fn start(self, plugins: Monitor, supervisor: &Supervisor) -> RunningElection {
        let election = Arc::new(Mutex::new(Self { plugins, ..self }));
        let candidate = Arc::clone(&election);
        let task = supervisor.spawn("the leader election", async move { candidate.lock().await.run().await });
        RunningElection { election, task: AbortOnDropHandle::new(task) }
    }

    /// Alternates between standing by and leading, and never returns.
    async fn run(&mut self) {
        loop {
            let deadline = self.acquire().await;
            info!("leading: this host holds the Lease {} as {}", self.lock.key, self.identity);
            self.leadership.grant(deadline);
            let reason = self.renew(deadline).await;
            self.leadership.revoke();
            warn!("no longer leading: the Lease {} {reason}", self.lock.key);
        }
    }

    async fn resign(&self) {
        self.leadership.revoke();
        match timeout(RELEASE_TIMEOUT, self.release()).await.unwrap_or_else(|_| Err(timed_out())) {
            Ok(true) => info!("gave up the Lease {}", self.lock.key),
            Err(error) if self.status.borrow().holder.as_ref() == Some(&self.identity) => {
                warn!("cannot give up the Lease {}, so a standby waits until it expires: {error}", self.lock.key);
            }
            _ => {}
        }
    }

    /// Stands by until this candidate has the Lease, and returns the deadline of its leadership.
    ///
    /// A watch on the Lease shortens the wait. The election also works while that watch fails.
    async fn acquire(&mut self) -> Instant {
        let LeaseLock { cluster, resource, key } = &self.lock;
        let query = Query {
            namespace: key.namespace().map(str::to_owned),
            fields: FieldSelector::name(key.name()),
            ..Query::all(Arc::clone(resource))
        };
        // The host's own informers would list this watch in the status, and wait for it to sync.
        let informers = Informers::new(Arc::clone(cluster) as _, Options::default());
        let changed = Arc::new(Notify::new());
        let signal = Arc::clone(&changed);
        let _watch = informers.informer(query).on_change(move |_| signal.notify_one());
        loop {
            let began = Instant::now();
            let next_try = began + self.times.jittered_retry();
            let next_try = match self.attempt(began + self.times.attempt_timeout()).await {
                Some(Attempt::Won) => return began + self.times.renew_deadline,
                Some(Attempt::Lost(expiry)) => next_try.min(expiry),
                Some(Attempt::Yielded(until)) => {
                    timeout_at(until, wait_until_ready(&self.plugins, self.has_mismatch())).await.ok();
                    continue;
                }
                None => next_try,
            };
            timeout_at(next_try, changed.notified()).await.ok();
            if let Some(panic) = informers.supervisor().failure() {
                // The host's supervisor sees this task, and not the watch.
                resume_unwind(Box::new(panic));
            }
        }
    }

    /// Renews the Lease for as long as it can, and returns the reason why it stopped.
    async fn renew(&mut self, mut deadline: Instant) -> String {
        loop {
            sleep_until(deadline.min(Instant::now() + self.times.retry_period)).await;
            let began = Instant::now();
            if began >= deadline {
                return format!("was not renewed within {:?}", self.times.renew_deadline);
            }
            match self.attempt(deadline.min(began + self.times.attempt_timeout())).await {
                Some(Attempt::Won) => deadline = began + self.times.renew_deadline,
                Some(Attempt::Lost(_) | Attempt::Yielded(_)) => return "has another holder".to_owned(),
                None => continue,
            }
            self.leadership.grant(deadline);
        }
    }

    /// Tries once to acquire or renew the Lease. Returns `None` if a request failed, or another candidate wrote first.
    async fn attempt(&mut self, deadline: Instant) -> Option<Attempt> {
        let result = timeout_at(deadline, self.try_acquire_or_renew()).await.unwrap_or_else(|_| Err(timed_out()));
        let problem = result.as_ref().err().filter(|error| error.reason != Reason::Conflict).map(ToString::to_string);
        self.status.send_modify(|status| {
            if let Some(new) = problem.as_ref().filter(|_| problem != status.problem) {
                warn!("cannot use the Lease {}, and will try again: {new}", self.lock.key);
            }
            status.problem = problem;
        });
        result.ok()
    }

    async fn try_acquire_or_renew(&mut self) -> Result<Attempt, SourceError> {
        let record = self.lock.read().await?;
        record.iter().for_each(|record| self.observe(&record.spec));
        let own = self.as_holder();
        if let Some(expiry) = self.observed.held_by_other_until(&self.identity) {
            self.set_mismatch(record.and_then(|record| own.mismatch(&record.holder()?)));
            return Ok(Attempt::Lost(expiry));
        }
        let head_start = self.observed.free_since().map(|free| free + self.times.head_start());
        if let Some(until) = head_start.filter(|until| *until > Instant::now())
            && !self.observed.is_held_by(&self.identity)
            && (self.has_mismatch() || !is_ready(&self.plugins))
        {
            return Ok(Attempt::Yielded(until));
        }
        if let Some(group) = &mut self.group
            && let Some(mismatch) = group.hold(self.times.duration, self.leadership.leadership().is_held()).await?
        {
            self.set_mismatch(Some(mismatch));
            return Ok(Attempt::Lost(Instant::now() + self.times.retry_period));
        }
        let claim = LeaseSpec::claim(record.as_ref().map(|record| &record.spec), &self.identity, self.times.duration);
        self.lock.write(record.as_ref(), &claim, Some(&own)).await?;
        self.observe(&claim);
        self.set_mismatch(None);
        Ok(Attempt::Won)
    }

    fn as_holder(&self) -> Holder {
        Holder {
            identity: self.identity.clone(),
            shards: self.group.as_ref().map_or(1, |group| group.shard.count()),
            plugins: self.plugins.names().iter().map(ToString::to_string).collect(),
            ..Holder::default()
        }
    }

    fn has_mismatch(&self) -> bool {
        self.status.borrow().mismatch.is_some()
    }

    fn set_mismatch(&self, mismatch: Option<String>) {
        self.status.send_modify(|status| {
            if let Some(new) = mismatch.as_ref().filter(|_| mismatch != status.mismatch) {
                warn!("this host is not ready, and waits for the Lease {}: {new}", self.lock.key);
            }
            status.mismatch = mismatch;
        });
    }

    fn observe(&mut self, spec: &LeaseSpec) {
        self.observed.update(spec);
        self.status.send_modify(|status| {
            if let Some(holder) =
                spec.holder().filter(|new| *new != self.identity && Some(*new) != status.holder.as_deref())
            {
                info!("standing by: the Lease {} is held by {holder}", self.lock.key);
            }
            status.holder = spec.holder().map(str::to_owned);
        });
    }

    /// Returns whether this candidate held the Lease. It retries a conflict, since an aborted renewal may still arrive.
    async fn release(&self) -> Result<bool, SourceError> {
        while let Some(record) = self.lock.read().await?.filter(|record| record.spec.holder() == Some(&self.identity)) {
            // The group is left first. A standby that takes the Lease joins it under the same number.
            if let Some(group) = &self.group {
                group.leave().await?;
            }
            match self.lock.write(Some(&record), &record.spec.released(), None).await {
                Err(error) if error.reason == Reason::Conflict => {}
                written => return written.map(|()| true),
            }
        }
        Ok(false)
    }
}

fn is_ready(plugins: &Monitor) -> bool {
    plugins.status().iter().all(|plugin| plugin_not_ready_reason(plugin).is_none())
}

async fn wait_until_ready(plugins: &Monitor, has_mismatch: bool) {
    while has_mismatch || !is_ready(plugins) {
        sleep(READINESS_INTERVAL).await;
    }
}

fn timed_out() -> SourceError {
    SourceError::new(Reason::Silent, "the API server did not answer in time")
}
