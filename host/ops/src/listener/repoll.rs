//! Polls a future again at once if it wakes itself.
//!
//! hyper wakes a connection's own task for each request's body. tokio takes that for a yield, and wakes another thread.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;

/// A future that goes on waking itself, as a plugin that spins does, yields after this many polls.
const MAX_POLLS: usize = 2;

const IDLE: u8 = 0;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

#[derive(Default)]
struct Signal {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == IDLE {
            self.task.wake();
        }
    }
}

pub async fn repolling<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let signal = Arc::new(Signal::default());
    let waker = Waker::from(Arc::clone(&signal));
    poll_fn(|task| {
        signal.task.register(task.waker());
        for _ in 0..MAX_POLLS {
            signal.state.swap(POLLING, Ordering::AcqRel);
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            if polled.is_ready() || signal.state.swap(IDLE, Ordering::AcqRel) == POLLING {
                return polled;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    fn waking_itself(mut times: usize) -> impl Future<Output = ()> {
        poll_fn(move |task| {
            let Some(left) = times.checked_sub(1) else { return Poll::Ready(()) };
            times = left;
            task.waker().wake_by_ref();
            Poll::Pending
        })
    }

    #[tokio::test]
    async fn one_wake_costs_no_yield_and_no_wake_is_lost() {
        assert_eq!(repolling(waking_itself(1)).now_or_never(), Some(()));
        assert_eq!(repolling(waking_itself(2)).now_or_never(), None);
        let woken_in_both_ways = async {
            waking_itself(7).await;
            tokio::time::sleep(Duration::from_millis(1)).await;
        };
        assert!(tokio::spawn(repolling(woken_in_both_ways)).await.is_ok());
    }
}
