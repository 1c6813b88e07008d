//! The states that a cache goes through, for a reader that judges them as a whole.
//!
//! A queue would not do: it delivers a list object by object, and merges changes out of their order.

use std::sync::Arc;

use kubehook_cluster::{Object, ObjectKey};
use tokio::sync::mpsc;

use crate::DEFAULT_QUEUE_LIMIT;

/// From one state that the cluster had to the next.
#[derive(Clone)]
pub(crate) enum Step {
    /// Every object, sorted.
    Whole(Arc<[Object]>),
    Applied(Object),
    Deleted(ObjectKey),
}

/// It starts with [`Step::Whole`], and ends if its reader falls [`DEFAULT_QUEUE_LIMIT`] steps behind.
pub(crate) type Steps = mpsc::Receiver<Step>;

#[derive(Default)]
pub(crate) struct Observers(Vec<mpsc::Sender<Step>>);

impl Observers {
    pub fn add(&mut self, first: Option<Step>) -> Steps {
        let (sender, steps) = mpsc::channel(DEFAULT_QUEUE_LIMIT);
        if let Some(first) = first {
            sender.try_send(first).ok();
        }
        self.0.retain(|other| !other.is_closed());
        self.0.push(sender);
        steps
    }

    pub fn send(&mut self, step: impl FnOnce() -> Step) {
        if !self.0.is_empty() {
            let step = step();
            self.0.retain(|observer| observer.try_send(step.clone()).is_ok());
        }
    }
}
