//! The task that loads the log at the start of a term, and saves to it until the end.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::Clock;
use kubehook_informer::Backoff;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{error, info, warn};

use super::blocking::blocking;
use super::error::{CheckpointError, Malformed};
use super::format::parse_log;
use super::log::{LogReader, LogWriter, Ownership, ReadLog};
use super::monitor::{CheckpointState, HostMonitor};
use super::session::Session;
use crate::leadership::{Leadership, Term};
use crate::output::Output;

/// How long progress waits for its save, so that one write takes many changes.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// How often positions are saved while no record changes. An API server keeps about five minutes of history.
const IDLE_INTERVAL: Duration = Duration::from_secs(30);
/// While the positions do not move either, that interval doubles up to this.
const MAX_IDLE_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// How often a host that has lost its Lease looks whether another has taken the log.
const OWNER_INTERVAL: Duration = Duration::from_secs(5);
/// How long another host must leave the head alone before a leader takes it back.
const RETAKE_DELAY: Duration = Duration::from_secs(60);
/// If the store has less room than this for each plugin's bodies, it keeps none.
const MIN_BODY_CAP: u64 = 256 << 10;

/// A session, and the last term in which the log was found to be this host's.
#[derive(Clone)]
pub struct Current {
    pub session: Arc<Session>,
    pub term: Option<Term>,
}

pub struct Saver {
    pub reader: LogReader,
    pub shards: u32,
    pub clock: Clock,
    pub leadership: Leadership,
    pub output: Output,
    pub monitor: Arc<HostMonitor>,
    pub current: watch::Sender<Option<Current>>,
}

struct OpenLog {
    session: Arc<Session>,
    writer: LogWriter,
    /// Deltas that have been taken from the session, and are not in the log.
    unsaved: Vec<u8>,
    /// Whether only a snapshot can bring the log up to date.
    needs_snapshot: bool,
    /// The most that one plugin's bodies may take, so that the snapshot fits.
    body_cap: u64,
    next_expiry: Instant,
    /// The sequence number of another host's head, and when it was first seen.
    rival: Option<(u64, Instant)>,
}

/// Loading.
impl Saver {
    pub async fn run(self) {
        let mut log = None;
        loop {
            self.stand_by(&mut log).await;
            self.leadership.during_term(self.lead(&mut log)).await;
            self.monitor.update(|status| {
                status.state = CheckpointState::Standby;
                status.error = None;
            });
        }
    }

    /// Waits for a term. The session ends meanwhile if another host writes the log.
    async fn stand_by(&self, log: &mut Option<OpenLog>) {
        let watch_owner = async {
            while log.is_some() {
                sleep(OWNER_INTERVAL).await;
                self.check_owner(log).await.ok();
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            _ = self.leadership.next_term(None) => {}
            () = watch_owner => {}
        }
    }

    async fn lead(&self, log: &mut Option<OpenLog>) {
        let term = self.leadership.term();
        self.monitor.update(|status| status.state = CheckpointState::Loading);
        let mut failures = 0_u32;
        while let Err(problem) = self.open(log).await {
            if self.monitor.record_error(&problem) {
                error!("the plugins get no events until the checkpoint can be read: {problem}");
            }
            failures = failures.saturating_add(1);
            sleep(Backoff::REQUEST.delay(failures, &self.clock)).await;
        }
        if let Some(log) = log {
            self.report_saved(log);
            self.current.send_replace(Some(Current { session: Arc::clone(&log.session), term }));
            self.keep_saving(log).await;
        }
    }

    async fn check_owner(&self, log: &mut Option<OpenLog>) -> Result<(), CheckpointError> {
        if let Some(OpenLog { writer, .. }) = log
            && matches!(writer.ownership().await?, Ownership::Other(_))
        {
            *log = None;
            self.current.send_replace(None);
            self.monitor.forget_unsaved();
        }
        Ok(())
    }

    /// Keeps the log of the last term if no other host has written it, and loads it otherwise.
    async fn open(&self, log: &mut Option<OpenLog>) -> Result<(), CheckpointError> {
        self.check_owner(log).await?;
        if log.is_some() {
            return Ok(());
        }
        let ReadLog { head, bytes } = self.reader.read().await?;
        let parts = parse_log(&bytes).map_err(|problem| self.damaged(problem))?;
        let shards = head.as_ref().map(|head| head.shards).unwrap_or_default();
        let session = Session::new(parts, shards, self.shards, Arc::clone(&self.monitor));
        self.monitor.finish_save(&session.sizes());
        *log = Some(OpenLog {
            session: Arc::new(session),
            writer: LogWriter::new(self.reader.clone(), head, self.clock.nonce()),
            unsaved: Vec::new(),
            needs_snapshot: false,
            body_cap: u64::MAX,
            next_expiry: Instant::now() + IDLE_INTERVAL,
            rival: None,
        });
        Ok(())
    }

    fn damaged(&self, problem: Malformed) -> CheckpointError {
        problem.at(self.reader.location())
    }
}

/// Saving.
impl Saver {
    async fn keep_saving(&self, log: &mut OpenLog) {
        let mut failures = 0_u32;
        let mut idle_interval = IDLE_INTERVAL;
        loop {
            let requests = log.session.take_requests();
            let sequence = log.writer.head().sequence;
            let result = self.save(log).await;
            match &result {
                Ok(()) if failures > 0 => info!("the checkpoint is being saved again"),
                Err(problem) if self.monitor.record_error(problem) => {
                    warn!("the plugins go on, but their progress is not being saved: {problem}");
                }
                _ => {}
            }
            if result.is_ok() {
                failures = 0;
                let has_written = log.writer.head().sequence != sequence;
                idle_interval = if has_written { IDLE_INTERVAL } else { MAX_IDLE_INTERVAL.min(2 * idle_interval) };
                self.report_saved(log);
            } else {
                failures = failures.saturating_add(1);
                self.monitor.update(|status| status.state = CheckpointState::Failing);
            }
            drop(requests);

            let due = async {
                match failures {
                    0 => self.wait_for_changes(idle_interval).await,
                    _ => sleep(SAVE_DELAY.max(Backoff::REQUEST.delay(failures, &self.clock))).await,
                }
            };
            tokio::select! {
                biased;
                () = log.session.requested.notified() => {}
                () = due => {}
            }
        }
    }

    async fn wait_for_changes(&self, idle_interval: Duration) {
        let idle_end = Instant::now() + idle_interval;
        loop {
            if let Some(since) = self.monitor.waiting_since() {
                return sleep_until(since + SAVE_DELAY).await;
            }
            if tokio::time::timeout_at(idle_end, self.monitor.changed.notified()).await.is_err() {
                return;
            }
        }
    }

    async fn save(&self, log: &mut OpenLog) -> Result<(), CheckpointError> {
        log.claim().await?;
        if log.next_expiry <= Instant::now() {
            log.next_expiry = Instant::now() + IDLE_INTERVAL;
            log.needs_snapshot |= log.session.expire(self.clock.date());
        }
        self.monitor.begin_save();
        let is_snapshot_due = log.needs_snapshot || log.writer.is_snapshot_due(log.unsaved.len());
        if is_snapshot_due || !self.save_delta(log).await? {
            self.save_snapshot(log).await?;
        }
        self.monitor.finish_save(&log.session.sizes());
        Ok(())
    }

    /// Returns false if the log has no room for the delta.
    async fn save_delta(&self, log: &mut OpenLog) -> Result<bool, CheckpointError> {
        log.needs_snapshot = true;
        let delta = blocking(|| log.session.encode(false, log.body_cap)).map_err(|problem| self.damaged(problem))?;
        if log.unsaved.is_empty() {
            log.unsaved = delta;
        } else {
            log.unsaved.extend(delta);
        }
        log.needs_snapshot = false;
        let listing = log.session.listing(self.clock.date());
        // Other shards learn from the head how many logs there are, even if this one has no plugin.
        if log.unsaved.is_empty() && listing.shards == log.writer.head().shards {
            return Ok(true);
        }
        self.flush_output().await?;
        let is_appended = log.writer.append(&log.unsaved, listing).await?;
        log.unsaved = Vec::new();
        Ok(is_appended)
    }

    async fn save_snapshot(&self, log: &mut OpenLog) -> Result<(), CheckpointError> {
        log.needs_snapshot = true;
        log.unsaved = Vec::new();
        let snapshot = blocking(|| self.encode_snapshot(log))?;
        self.flush_output().await?;
        log.writer.replace(&snapshot, log.session.listing(self.clock.date())).await?;
        log.needs_snapshot = false;
        log.writer.empty_free_slots().await
    }

    /// If the plugins' bodies do not fit the store, each plugin keeps fewer.
    fn encode_snapshot(&self, log: &mut OpenLog) -> Result<Vec<u8>, CheckpointError> {
        let capacity = log.writer.capacity();
        loop {
            let snapshot = log.session.encode(true, log.body_cap).map_err(|problem| self.damaged(problem))?;
            let needed = snapshot.len();
            if needed <= capacity {
                if needed < capacity / 2 {
                    log.body_cap = log.body_cap.saturating_mul(2).max(MIN_BODY_CAP);
                }
                return Ok(snapshot);
            }
            if log.body_cap == 0 {
                return Err(CheckpointError::TooLarge { location: self.reader.location(), needed, capacity });
            }
            let lower = log.body_cap.min(capacity as u64) / 3 * 2;
            log.body_cap = if lower < MIN_BODY_CAP { 0 } else { lower };
        }
    }

    /// A call is not finished until its lines have been written.
    async fn flush_output(&self) -> Result<(), CheckpointError> {
        self.output.flush().await;
        let unwritten = |error| CheckpointError::Unavailable(format!("their output cannot be written: {error}"));
        self.output.failure().map(unwritten).map_or(Ok(()), Err)
    }

    fn report_saved(&self, log: &OpenLog) {
        self.monitor.update(|status| {
            status.state = CheckpointState::Saved;
            status.error = None;
            status.bytes = log.writer.head().bytes();
            status.saved_at = log.writer.head().saved_at;
        });
    }
}

impl OpenLog {
    /// A new leader takes the head from any host. Later it yields to one that keeps writing, such as its successor
    /// after a change of the shard count.
    async fn claim(&mut self) -> Result<(), CheckpointError> {
        let has_claimed = self.writer.has_claimed();
        let rival = &mut self.rival;
        let may_take = |sequence| {
            rival.take_if(|(known, _)| *known != sequence);
            let (_, since) = rival.get_or_insert((sequence, Instant::now()));
            !has_claimed || since.elapsed() >= RETAKE_DELAY
        };
        self.writer.claim(may_take).await
    }
}
