//! Notices when a background task panics, so that the process does not go on without the task.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// A background task that panicked.
///
/// The panic's message is left out, since it may quote an object. The panic hook has printed it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{task} panicked")]
pub struct TaskPanic {
    task: String,
}

/// Runs background tasks, and keeps the first panic among them. Clones are the same supervisor.
#[derive(Clone, Default)]
pub struct Supervisor(watch::Sender<Option<TaskPanic>>);

impl Supervisor {
    /// Runs `work` on a tokio task of its own. `task` names it in an error, as in `the watch of pods`.
    pub fn spawn(&self, task: impl Into<String>, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let panic = TaskPanic { task: task.into() };
        let first_panic = self.0.clone();
        tokio::spawn(async move {
            if AssertUnwindSafe(work).catch_unwind().await.is_err() {
                first_panic.send_modify(|first| *first = first.take().or(Some(panic)));
            }
        })
    }

    /// The first task that panicked, if any has.
    pub fn failure(&self) -> Option<TaskPanic> {
        self.0.borrow().clone()
    }

    /// Waits until a task has panicked.
    pub async fn failed(&self) -> TaskPanic {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(panic) = self.failure() {
                return panic;
            }
            // `self` holds a sender, so the channel cannot close.
            changes.changed().await.ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_panic_is_a_failure_and_the_first_one_is_kept() {
        let supervisor = Supervisor::default();
        supervisor.spawn("a task that ends", async {}).await.unwrap();
        let aborted = supervisor.spawn("a task that is aborted", std::future::pending());
        aborted.abort();
        aborted.await.unwrap_err();
        assert_eq!(supervisor.failure(), None);

        supervisor.spawn("the first task", async { panic!("a secret") });
        assert_eq!(supervisor.failed().await.to_string(), "the first task panicked");
        supervisor.spawn("the second task", async { panic!("again") }).await.unwrap();
        assert_eq!(supervisor.failure().unwrap().to_string(), "the first task panicked");
    }
}
