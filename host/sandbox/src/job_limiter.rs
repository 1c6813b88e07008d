//! Limits how many compilations run at once, since each needs many times its module's size in memory.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// Lets a few jobs run at once. A job that outlasts its permit keeps running, but no longer delays the next one.
pub struct JobLimiter {
    permits: Semaphore,
    permit_duration: Duration,
}

impl JobLimiter {
    pub fn new(max_concurrent: usize, permit_duration: Duration) -> Self {
        Self { permits: Semaphore::new(max_concurrent), permit_duration }
    }

    /// Waits for a permit, and runs `job`. Call it on one of tokio's blocking threads. A permit expires in real
    /// time, even under a paused clock.
    pub fn run<T>(&self, job: impl FnOnce() -> T) -> T {
        let permit = Handle::current().block_on(self.permits.acquire());
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                ended.recv_timeout(self.permit_duration).ok();
                drop(permit);
            });
            job()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::task::{JoinHandle, spawn_blocking};

    use super::*;

    /// Returns once the job is running. The job ends when the sender is dropped.
    fn start(limiter: &Arc<JobLimiter>) -> (mpsc::Sender<()>, JoinHandle<()>) {
        let limiter = Arc::clone(limiter);
        let (started, has_started) = mpsc::channel();
        let (end, ended) = mpsc::channel();
        let job = spawn_blocking(move || {
            limiter.run(|| {
                started.send(()).unwrap();
                ended.recv().ok();
            });
        });
        has_started.recv_timeout(Duration::from_secs(30)).expect("the job got no permit");
        (end, job)
    }

    #[tokio::test]
    async fn a_job_keeps_its_permit_until_it_ends() {
        let limiter = Arc::new(JobLimiter::new(2, Duration::from_secs(3600)));
        let (end, job) = start(&limiter);
        let _second = start(&limiter);
        assert_eq!(limiter.permits.available_permits(), 0);
        drop(end);
        job.await.unwrap();
        assert_eq!(limiter.permits.available_permits(), 1);
    }

    #[tokio::test]
    async fn a_job_that_outlasts_its_permit_lets_the_next_one_start() {
        let limiter = Arc::new(JobLimiter::new(1, Duration::from_millis(1)));
        let (_end, slow) = start(&limiter);
        let _next = start(&limiter);
        assert!(!slow.is_finished());
    }
}
