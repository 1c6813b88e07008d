//! Compilations take turns, since each needs many times its module's size in memory.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// Lets a few jobs run at once. One that outlasts its turn goes on, and no longer holds up the next.
pub struct Turns {
    free: Semaphore,
    length: Duration,
}

impl Turns {
    pub fn new(at_once: usize, length: Duration) -> Self {
        Self { free: Semaphore::new(at_once), length }
    }

    /// For one of tokio's blocking threads. It waits in real time, also under a paused clock.
    pub fn take<T>(&self, job: impl FnOnce() -> T) -> T {
        let turn = Handle::current().block_on(self.free.acquire());
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                ended.recv_timeout(self.length).ok();
                drop(turn);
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

    /// Returns once the job runs. It ends when the sender is dropped.
    fn start(turns: &Arc<Turns>) -> (mpsc::Sender<()>, JoinHandle<()>) {
        let (turns, (started, has_started), (end, ended)) = (Arc::clone(turns), mpsc::channel(), mpsc::channel());
        let job = spawn_blocking(move || {
            turns.take(|| {
                started.send(()).unwrap();
                ended.recv().ok();
            });
        });
        has_started.recv_timeout(Duration::from_secs(30)).expect("the job got no turn");
        (end, job)
    }

    #[tokio::test]
    async fn a_job_keeps_its_turn_until_it_ends() {
        let turns = Arc::new(Turns::new(2, Duration::from_secs(3600)));
        let ((end, job), _second) = (start(&turns), start(&turns));
        assert_eq!(turns.free.available_permits(), 0);
        drop(end);
        job.await.unwrap();
        assert_eq!(turns.free.available_permits(), 1);
    }

    #[tokio::test]
    async fn a_job_that_outlasts_its_turn_lets_the_next_one_start() {
        let turns = Arc::new(Turns::new(1, Duration::from_millis(1)));
        let ((_end, slow), _next) = (start(&turns), start(&turns));
        assert!(!slow.is_finished());
    }
}
