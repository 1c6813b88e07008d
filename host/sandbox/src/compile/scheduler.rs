//! Decides which compilations run, so that together they stay within one budget of memory.
//!
//! A job starts when few others have just started, and its estimate fits beside theirs. If the jobs then outgrow the
//! budget, the newest one is preempted. It starts again when no other runs, and is then the oldest, which is never
//! preempted.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const MAX_RECENT_JOBS: usize = 2;
/// A job that has run for this long no longer counts as recent, so that small modules do not wait for large ones.
const RECENT: Duration = Duration::from_secs(2);

pub struct Scheduler {
    budget: u64,
    recent: Duration,
    jobs: Mutex<Jobs>,
    job_ended: Condvar,
}

#[derive(Default)]
struct Jobs {
    /// The running jobs, oldest first.
    running: Vec<Job>,
    next_id: u64,
}

struct Job {
    id: u64,
    started: Instant,
    estimate: u64,
    memory: u64,
}

/// When a job may start.
#[derive(Clone, Copy)]
pub enum Admission {
    /// When there is room beside the running jobs.
    Shared,
    /// When no job runs.
    First,
}

/// A running job's place in the scheduler.
pub struct Permit<'a> {
    scheduler: &'a Scheduler,
    id: u64,
}

impl Scheduler {
    pub fn new(budget: u64) -> Self {
        Self { budget, recent: RECENT, jobs: Mutex::default(), job_ended: Condvar::new() }
    }

    /// Starts a job that is expected to need `estimate` bytes, if it may start within about `timeout`.
    pub fn try_start(&self, estimate: u64, admission: Admission, timeout: Duration) -> Option<Permit<'_>> {
        let mut jobs = self.jobs.lock();
        if !self.admits(&jobs.running, estimate, admission) {
            self.job_ended.wait_for(&mut jobs, timeout);
        }
        self.admits(&jobs.running, estimate, admission).then(|| {
            let id = jobs.next_id;
            jobs.next_id += 1;
            jobs.running.push(Job { id, started: Instant::now(), estimate, memory: 0 });
            Permit { scheduler: self, id }
        })
    }

    fn admits(&self, running: &[Job], estimate: u64, admission: Admission) -> bool {
        let recent = running.iter().filter(|job| job.started.elapsed() < self.recent).count();
        let reserved: u64 = running.iter().map(|job| job.estimate.max(job.memory)).sum();
        let has_room = recent < MAX_RECENT_JOBS && reserved + estimate <= self.budget;
        running.is_empty() || (matches!(admission, Admission::Shared) && has_room)
    }
}

impl Permit<'_> {
    /// Records the job's memory, and returns whether all jobs together are within the budget.
    pub fn record(&self, memory: u64) -> bool {
        let running = &mut self.scheduler.jobs.lock().running;
        running.iter_mut().filter(|job| job.id == self.id).for_each(|job| job.memory = memory);
        running.iter().map(|job| job.memory).sum::<u64>() <= self.scheduler.budget
    }

    /// Whether this is the only running job.
    pub fn is_alone(&self) -> bool {
        self.scheduler.jobs.lock().running.len() == 1
    }

    /// Whether no running job started after this one.
    pub fn is_newest(&self) -> bool {
        self.scheduler.jobs.lock().running.last().is_some_and(|job| job.id == self.id)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.scheduler.jobs.lock().running.retain(|job| job.id != self.id);
        self.scheduler.job_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scheduler(recent: Duration) -> Scheduler {
        Scheduler { recent, ..Scheduler::new(100) }
    }

    fn start(scheduler: &Scheduler, estimate: u64) -> Option<Permit<'_>> {
        scheduler.try_start(estimate, Admission::Shared, Duration::ZERO)
    }

    #[test]
    fn a_third_job_waits_until_one_of_two_recent_jobs_ends() {
        let scheduler = scheduler(Duration::MAX);
        let first = start(&scheduler, 1).unwrap();
        let _second = start(&scheduler, 1).unwrap();
        assert!(start(&scheduler, 1).is_none());
        drop(first);
        assert!(start(&scheduler, 1).is_some());
    }

    #[test]
    fn beside_long_jobs_a_job_starts_if_its_estimate_fits() {
        let scheduler = scheduler(Duration::ZERO);
        let running = [30, 30, 30].map(|estimate| start(&scheduler, estimate).unwrap());
        assert!(start(&scheduler, 11).is_none());
        assert!(start(&scheduler, 10).is_some());
        running[0].record(35);
        assert!(start(&scheduler, 10).is_none());
    }

    #[test]
    fn a_job_starts_alone_whatever_its_estimate() {
        assert!(start(&scheduler(RECENT), 1000).is_some());
    }

    #[test]
    fn jobs_share_one_budget_and_a_preempted_one_waits_for_the_others() {
        let scheduler = scheduler(Duration::ZERO);
        let [older, newer] = [1, 1].map(|estimate| start(&scheduler, estimate).unwrap());
        assert!(older.record(60));
        assert!(!newer.record(41));
        assert!(newer.is_newest() && !older.is_newest());
        drop(newer);
        assert!(scheduler.try_start(1, Admission::First, Duration::ZERO).is_none());
        drop(older);
        assert!(scheduler.try_start(1, Admission::First, Duration::ZERO).is_some());
    }
}
