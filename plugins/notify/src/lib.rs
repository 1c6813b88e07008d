//! Posts to a webhook when a Pod crash-loops or a Job fails.
//!
//! Up to 8 incidents are posted at once, in any order. While one object's post is under way, the others of its incident
//! wait, and one of them may take over if that post fails. A `Retry-After` on a 429 or a 503 pauses all posts for up to
//! 10 minutes.
//!
//! The incidents are durable state. A crash loop that was posted before the host stopped is not posted again, however
//! long the host was down. A Job that failed meanwhile is posted at the next start. With no checkpoint, a restart posts
//! the Jobs that failed within the last `cooldown`.

mod claims;
mod incidents;
mod trouble;
mod unposted;
mod webhook;

use std::time::Duration;

use jiff::Timestamp;
use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::claims::Claim;
use crate::incidents::Incidents;
use crate::trouble::Trouble;
use crate::webhook::{Format, Webhook};

const SHORTEST_COOLDOWN: Duration = Duration::from_secs(1);
const LONGEST_COOLDOWN: Duration = Duration::from_secs(365 * 24 * 3600);
/// An incident that has ended must not be remembered for long, since a restart would take it for an open one.
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long an object waits before it looks again at an incident that another call is posting.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    url: http::Url,
    #[serde(default)]
    format: Format,
    cooldown: Option<String>,
    cluster: Option<String>,
}

struct Notify {
    webhook: Webhook,
    incidents: Incidents,
}

#[derive(PartialEq)]
enum Progress {
    Done,
    /// Another call is posting the incident, and may yet fail.
    Waiting,
}

impl Notify {
    /// Posts the trouble unless its incident is open, and notes that the incident goes on.
    fn report(&mut self, trouble: &Trouble) -> Result<Progress> {
        if !self.incidents.is_open(&trouble.incident)? {
            unposted::keep(trouble);
            let Some(claim) = Claim::take(&trouble.incident)? else { return Ok(Progress::Waiting) };
            self.open(trouble, &claim)?;
        }
        unposted::forget(&trouble.uid);
        self.incidents.note(&trouble.incident, Timestamp::now())?;
        Ok(Progress::Done)
    }

    /// Posts the trouble and opens its incident, unless the call that last had the claim did.
    fn open(&mut self, trouble: &Trouble, _: &Claim) -> Result<()> {
        if self.incidents.is_open(&trouble.incident)? {
            return Ok(());
        }
        let posted = self.webhook.post(trouble);
        if posted.as_ref().err().is_none_or(Error::is_permanent) {
            unposted::forget(&trouble.uid);
        }
        posted?;
        self.incidents.make_room()?;
        self.incidents.note(&trouble.incident, Timestamp::now())?;
        Ok(metrics::count("posts_total", &[("event", &trouble.event)], 1.0)?)
    }

    fn retry_post(&mut self, object: &Object) -> Result<Progress> {
        unposted::get(&object.uid())?.map_or(Ok(Progress::Done), |trouble| self.report(&trouble))
    }

    fn report_current(&mut self, event: &Event, object: &Object) -> Result<Progress> {
        // A partial object has no status. It has gone, or a later call has its current version.
        if object.is_partial() {
            return Ok(Progress::Done);
        }
        let Some(trouble) = Trouble::of(object)? else { return Ok(Progress::Done) };
        let is_replay = (event.is_initial() || event.cause().is_some()) && event.attempt() == 1;
        match trouble.ended_at {
            // Failed Jobs linger, and would all be posted again after a restart or a reload.
            Some(ended_at) if is_replay && self.incidents.is_past(ended_at) => return Ok(Progress::Done),
            Some(_) => {}
            // A Pod that stays as it is brings no event, and its incident must stay open.
            None => event.requeue_after(self.incidents.cooldown / 2),
        }
        // Nobody saw a crash loop while the host was down, so that time does not end its incident.
        let has_outlasted_restart =
            event.is_initial() && trouble.ended_at.is_none() && self.incidents.is_remembered(&trouble.incident)?;
        if has_outlasted_restart {
            self.incidents.note(&trouble.incident, Timestamp::now())?;
            Ok(Progress::Done)
        } else {
            self.report(&trouble)
        }
    }

    /// A Job can fail and go before the plugin hears of either.
    fn report_deleted(&mut self, object: &Object) -> Result<Progress> {
        let trouble = if object.is_partial() { None } else { Trouble::of(object)? };
        let recent = trouble.filter(|trouble| trouble.ended_at.is_some_and(|time| !self.incidents.is_past(time)));
        match recent {
            Some(trouble) if !self.incidents.is_open(&trouble.incident)? => self.report(&trouble),
            _ => Ok(Progress::Done),
        }
    }
}

impl Plugin for Notify {
    fn manifest() -> Manifest {
        Manifest::new("notify").concurrency(8).durable_state().subscribe(trouble::pods()).subscribe(trouble::jobs())
    }

    fn new(config: Config) -> Result<Self> {
        let Settings { url, format, cooldown, cluster } = config.parse()?;
        let cooldown = humantime::parse_duration(cooldown.as_deref().unwrap_or("1h")).ok();
        let cooldown =
            cooldown.filter(|cooldown| (SHORTEST_COOLDOWN..=LONGEST_COOLDOWN).contains(cooldown)).ok_or_else(|| {
                Error::permanent("bad `config`: `cooldown` must be a duration from 1s to 365d, such as 30m")
            })?;
        Ok(Self { webhook: Webhook::new(url, format, cluster), incidents: Incidents { cooldown } })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        if self.retry_post(object)? == Progress::Waiting || self.report_current(event, object)? == Progress::Waiting {
            event.requeue_after(LONGEST_WAIT.min(self.incidents.cooldown / 2));
        }
        Ok(())
    }

    fn on_delete(&mut self, _: &Event, object: &Object) -> Result<()> {
        if self.retry_post(object)? == Progress::Waiting || self.report_deleted(object)? == Progress::Waiting {
            // A delete cannot be requeued.
            schedule::retry_after(LONGEST_WAIT.min(self.incidents.cooldown / 2));
            return Err(Error::retry("another call is posting its incident"));
        }
        Ok(())
    }

    /// Sweeps begin only now, so that the initial adds find the incidents that were open before a restart.
    fn on_synced(&mut self) -> Result<()> {
        Ok(schedule::every("sweep", self.incidents.cooldown.min(LONGEST_SWEEP_INTERVAL))?)
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        claims::sweep()?;
        self.incidents.sweep()
    }
}

kubehook_sdk::export!(Notify);
