//! Posts to a webhook when a Pod crash-loops or a Job fails.

mod incidents;
mod trouble;
mod unposted;
mod webhook;

use std::time::Duration;

use jiff::Timestamp;
use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::incidents::Incidents;
use crate::trouble::Trouble;
use crate::webhook::{Format, Webhook};

const SHORTEST_COOLDOWN: Duration = Duration::from_secs(1);
const LONGEST_COOLDOWN: Duration = Duration::from_secs(365 * 24 * 3600);
/// An incident that has ended must not be remembered for long, since a restart would take it for an open one.
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_secs(60);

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

impl Notify {
    /// Posts the trouble unless its incident is open, and notes that the incident goes on.
    fn report(&mut self, trouble: &Trouble) -> Result<()> {
        if !self.incidents.is_open(&trouble.incident)? {
            self.incidents.make_room()?;
            unposted::keep(trouble);
            let posted = self.webhook.post(trouble);
            if posted.as_ref().is_err_and(Error::is_permanent) {
                unposted::forget(&trouble.uid);
            }
            posted?;
            metrics::count("posts_total", &[("event", &trouble.event)], 1.0)?;
        }
        unposted::forget(&trouble.uid);
        self.incidents.note(&trouble.incident, Timestamp::now())
    }

    fn retry_post(&mut self, object: &Object) -> Result<()> {
        unposted::get(&object.uid())?.map_or(Ok(()), |trouble| self.report(&trouble))
    }
}

impl Plugin for Notify {
    fn manifest() -> Manifest {
        Manifest::new("notify").durable_state().subscribe(trouble::pods()).subscribe(trouble::jobs())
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
        self.retry_post(object)?;
        // A partial object has no status. It has gone, or a later call has its current version.
        if object.is_partial() {
            return Ok(());
        }
        let Some(trouble) = Trouble::of(object)? else { return Ok(()) };
        let is_replay = (event.is_initial() || event.cause().is_some()) && event.attempt() == 1;
        match trouble.ended_at {
            // Failed Jobs linger, and would all be posted again after a restart or a reload.
            Some(ended_at) if is_replay && self.incidents.is_past(ended_at) => return Ok(()),
            Some(_) => {}
            // A Pod that stays as it is brings no event, and its incident must stay open.
            None => event.requeue_after(self.incidents.cooldown / 2),
        }
        // Nobody saw a crash loop while the host was down, so that time does not end its incident.
        let has_outlasted_restart =
            event.is_initial() && trouble.ended_at.is_none() && self.incidents.is_remembered(&trouble.incident)?;
        if has_outlasted_restart {
            self.incidents.note(&trouble.incident, Timestamp::now())
        } else {
            self.report(&trouble)
        }
    }

    /// A Job can fail and go before the plugin hears of either.
    fn on_delete(&mut self, _: &Event, object: &Object) -> Result<()> {
        self.retry_post(object)?;
        let trouble = if object.is_partial() { None } else { Trouble::of(object)? };
        let recent = trouble.filter(|trouble| trouble.ended_at.is_some_and(|time| !self.incidents.is_past(time)));
        match recent {
            Some(trouble) if !self.incidents.is_open(&trouble.incident)? => self.report(&trouble),
            _ => Ok(()),
        }
    }

    /// Sweeps begin only now, so that the initial adds find the incidents that were open before a restart.
    fn on_synced(&mut self) -> Result<()> {
        Ok(schedule::every("sweep", self.incidents.cooldown.min(LONGEST_SWEEP_INTERVAL))?)
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        self.incidents.sweep()
    }
}

kubehook_sdk::export!(Notify);
