//! Leader election on a Lease, by client-go's rules, so that its tools and candidates understand ours.
//!
//! - Every write has the version that was read as its precondition.
//! - A Lease has expired when it has not changed for its duration, by this process's monotonic clock. The times in it
//!   are for people.
//! - The leadership ends one renew deadline after the last successful renewal *began*. Nobody saw that renewal earlier,
//!   so it ends before anyone else can think the Lease expired.

mod record;
mod times;

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{FieldSelector, Kind, ObjectKey, Query, Reason, Resource, SourceError, Writer};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{Leadership, LeadershipSender};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::record::{Lock, Spec};
pub use self::times::LeaseTimes;

const RELEASE_WITHIN: Duration = Duration::from_secs(2);

/// Which Lease to contend for, and how.
#[derive(Clone, Debug)]
pub struct Lease {
    /// Its namespace and name.
    pub key: ObjectKey,
    /// How long it lasts, and how often it is renewed.
    pub times: LeaseTimes,
}

/// A view of a running [`Election`].
#[derive(Clone)]
pub struct ElectionHandle {
    leadership: Leadership,
    standing: watch::Receiver<Standing>,
}

#[derive(Clone, Debug)]
pub(crate) struct Standing {
    pub lease: ObjectKey,
    pub identity: String,
    pub is_leader: bool,
    pub holder: Option<String>,
    pub problem: Option<String>,
}

impl ElectionHandle {
    /// It is held while this host leads.
    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing { is_leader: self.leadership.is_held(), ..self.standing.borrow().clone() }
    }
}

/// One candidate.
pub struct Election {
    lock: Lock,
    times: LeaseTimes,
    identity: String,
    sender: LeadershipSender,
    standing: watch::Sender<Standing>,
    /// The Lease as it was last read, and since when it has been so.
    observed: Option<(Spec, Instant)>,
}

enum Attempt {
    Won,
    /// Another has it, until then unless it renews.
    Lost(Instant),
}

impl Election {
    /// A candidate that is called after its machine, which for a Pod is its name, and some random digits.
    pub fn new(cluster: Arc<dyn Writer>, Lease { key, times }: Lease) -> Result<Self, SourceError> {
        let kind = Kind::new("coordination.k8s.io/v1", "Lease").ok();
        let resource = kind.as_ref().and_then(Resource::built_in);
        let resource = resource.ok_or_else(|| SourceError::new(Reason::NotFound, "Lease is not a built-in kind"))?;
        let identity = format!("{}_{:016x}", rustix::system::uname().nodename().to_string_lossy(), fastrand::u64(..));
        let problem = Some("it has not been read yet".to_owned());
        let standing =
            Standing { lease: key.clone(), identity: identity.clone(), is_leader: false, holder: None, problem };
        Ok(Self {
            lock: Lock { cluster, resource: Arc::new(resource), key },
            times,
            identity,
            sender: LeadershipSender::default(),
            standing: watch::Sender::new(standing),
            observed: None,
        })
    }

    /// A view of it, with the leadership that it gives.
    pub fn seat(&self) -> ElectionHandle {
        ElectionHandle { leadership: self.sender.leadership(), standing: self.standing.subscribe() }
    }

    /// Stands by and leads in turns until `resign`. Then it ends the leadership, and frees the Lease if it holds it.
    pub async fn run(mut self, resign: CancellationToken) {
        let contend = async {
            loop {
                let until = self.stand_by().await;
                info!("leading: this host holds the Lease {} as {}", self.lock.key, self.identity);
                self.sender.grant(until);
                let why = self.lead(until).await;
                self.sender.revoke();
                warn!("no longer leading: the Lease {} {why}", self.lock.key);
            }
        };
        resign.run_until_cancelled(contend).await;
        self.sender.revoke();
        match timeout(RELEASE_WITHIN, self.release()).await.unwrap_or_else(|_| Err(unanswered())) {
            Ok(true) => info!("gave up the Lease {}", self.lock.key),
            Err(error) if self.standing.borrow().holder.as_ref() == Some(&self.identity) => {
                warn!("cannot give up the Lease {}, so a standby waits until it expires: {error}", self.lock.key);
            }
            _ => {}
        }
    }

    /// Returns the end of the first leadership. The watch only shortens the wait: all works without it.
    async fn stand_by(&mut self) -> Instant {
        let Lock { cluster, resource, key } = &self.lock;
        let (namespace, fields) = (key.namespace().map(str::to_owned), FieldSelector::name(key.name()));
        let query = Query { namespace, fields, ..Query::all(Arc::clone(resource)) };
        let (informers, changed) =
            (Informers::new(Arc::clone(cluster) as _, Options::default()), Arc::new(Notify::new()));
        let signal = Arc::clone(&changed);
        let _watch = informers.informer(query).on_change(move |_, _| signal.notify_one());
        loop {
            let began = Instant::now();
            let next_try = began + self.times.jittered_retry();
            let next_try = match self.attempt(began + self.times.patience()).await {
                Some(Attempt::Won) => return began + self.times.renew_deadline,
                Some(Attempt::Lost(expiry)) => next_try.min(expiry),
                None => next_try,
            };
            timeout_at(next_try, changed.notified()).await.ok();
        }
    }

    /// Renews for as long as it can, and says why it stopped.
    async fn lead(&mut self, mut until: Instant) -> String {
        loop {
            sleep_until(until.min(Instant::now() + self.times.retry_period)).await;
            let began = Instant::now();
            if began >= until {
                return format!("was not renewed within {:?}", self.times.renew_deadline);
            }
            match self.attempt(until.min(began + self.times.patience())).await {
                Some(Attempt::Won) => until = began + self.times.renew_deadline,
                Some(Attempt::Lost(_)) => return "has another holder".to_owned(),
                None => continue,
            }
            self.sender.grant(until);
        }
    }

    /// `None` if it failed, or another candidate wrote first.
    async fn attempt(&mut self, deadline: Instant) -> Option<Attempt> {
        let result = timeout_at(deadline, self.take_or_renew()).await.unwrap_or_else(|_| Err(unanswered()));
        let problem = result.as_ref().err().filter(|error| error.reason != Reason::Conflict).map(ToString::to_string);
        self.standing.send_modify(|standing| {
            if let Some(new) = problem.as_ref().filter(|_| problem != standing.problem) {
                warn!("cannot use the Lease {}, and will try again: {new}", self.lock.key);
            }
            standing.problem = problem;
        });
        result.ok()
    }

    async fn take_or_renew(&mut self) -> Result<Attempt, SourceError> {
        let record = self.lock.read().await?;
        // The holder of a Lease that was deleted does not know yet, so the last one seen still counts.
        record.iter().for_each(|record| self.observe(&record.spec));
        if let Some((spec, since)) = &self.observed
            && spec.holder().is_some_and(|holder| holder != self.identity)
            && since.elapsed() < spec.duration()
        {
            return Ok(Attempt::Lost(*since + spec.duration()));
        }
        let claim = Spec::claim(record.as_ref().map(|record| &record.spec), &self.identity, self.times.duration);
        self.lock.write(record.as_ref(), &claim).await?;
        self.observe(&claim);
        Ok(Attempt::Won)
    }

    fn observe(&mut self, spec: &Spec) {
        if self.observed.as_ref().is_none_or(|(known, _)| known != spec) {
            self.observed = Some((spec.clone(), Instant::now()));
        }
        self.standing.send_modify(|standing| {
            if let Some(holder) =
                spec.holder().filter(|new| *new != self.identity && Some(*new) != standing.holder.as_deref())
            {
                info!("standing by: the Lease {} is held by {holder}", self.lock.key);
            }
            standing.holder = spec.holder().map(str::to_owned);
        });
    }

    /// Whether there was anything to release. A renewal that was cut short may still get in between.
    async fn release(&self) -> Result<bool, SourceError> {
        while let Some(record) = self.lock.read().await?.filter(|record| record.spec.holder() == Some(&self.identity)) {
            match self.lock.write(Some(&record), &record.spec.released()).await {
                Err(error) if error.reason == Reason::Conflict => {}
                written => return written.map(|()| true),
            }
        }
        Ok(false)
    }
}

fn unanswered() -> SourceError {
    SourceError::new(Reason::Silent, "the API server did not answer in time")
}
