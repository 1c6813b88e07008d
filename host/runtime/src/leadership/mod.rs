//! Leader election gives the runtime a deadline. Every call, write and request checks it.
//!
//! Each check reads the clock, because nobody can tell a frozen process that its term has ended. The election itself
//! is in `kubehook-ops`.

mod fence;

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

/// One uninterrupted period of leadership. Nothing that a plugin knew in one term carries over to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term(u64);

#[derive(Clone, Copy, Default)]
struct TermState {
    term: Term,
    until: Option<Instant>,
}

impl TermState {
    fn term(&self) -> Option<Term> {
        self.until.is_some_and(|until| Instant::now() < until).then_some(self.term)
    }
}

/// The right to call plugins, write and send requests. The default has no end.
///
/// Without it, a [`Runtime`](crate::Runtime) stands by: it loads plugins and syncs their caches, and queues nothing.
#[derive(Clone, Default)]
pub struct Leadership(Option<watch::Receiver<TermState>>);

/// Grants and revokes a [`Leadership`]. At first none is granted.
#[derive(Default)]
pub struct LeadershipSender(watch::Sender<TermState>);

impl LeadershipSender {
    /// The leadership that this sender controls.
    pub fn leadership(&self) -> Leadership {
        Leadership(Some(self.0.subscribe()))
    }

    /// Lets the host act until this deadline. If its last term has expired, this starts another.
    pub fn grant(&self, until: Instant) {
        self.0.send_if_modified(|state| {
            let is_new = state.term().is_none();
            *state = TermState { term: Term(state.term.0 + u64::from(is_new)), until: Some(until) };
            is_new
        });
    }

    /// Ends the term, and abandons the requests that are under way.
    pub fn revoke(&self) {
        self.0.send_if_modified(|state| state.until.take().is_some());
    }
}

impl Leadership {
    /// Whether the host may act now.
    pub fn is_held(&self) -> bool {
        self.term().is_some()
    }

    pub(crate) fn term(&self) -> Option<Term> {
        self.0.as_ref().map_or(Some(Term::default()), |state| state.borrow().term())
    }

    /// Waits until the term differs from `known`, and returns it.
    pub(crate) async fn next_term(&self, known: Option<Term>) -> Option<Term> {
        let Some(mut state) = self.0.clone() else {
            return if known.is_none() { self.term() } else { pending().await };
        };
        loop {
            let term = state.borrow_and_update().term();
            if term != known {
                return term;
            }
            if state.changed().await.is_err() {
                return pending().await;
            }
        }
    }

    /// Runs `work` unless this term ends first. After that `work` is not polled, so it cannot send on a late connection.
    pub(crate) async fn during_term<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let term = Some(self.term()?);
        let mut work = pin!(work);
        let mut ended = pin!(self.next_term(term));
        poll_fn(|context| {
            let is_over = self.term() != term || ended.as_mut().poll(context).is_ready();
            if is_over { Poll::Ready(None) } else { work.as_mut().poll(context).map(Some) }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{advance, sleep};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_renewal_in_time_keeps_the_term_and_a_late_one_starts_another() {
        let sender = LeadershipSender::default();
        let leadership = sender.leadership();
        assert!(!leadership.is_held());
        sender.grant(Instant::now() + 2 * SECOND);
        let first = leadership.term();
        advance(SECOND).await;
        sender.grant(Instant::now() + 2 * SECOND);
        assert_eq!(leadership.term(), first);

        advance(2 * SECOND).await;
        assert!(!leadership.is_held());
        sender.grant(Instant::now() + SECOND);
        assert!(leadership.is_held() && leadership.term() != first);
    }

    #[tokio::test(start_paused = true)]
    async fn work_takes_no_step_after_the_deadline_even_if_nobody_revokes() {
        let sender = LeadershipSender::default();
        sender.grant(Instant::now() + 2 * SECOND);
        assert_eq!(sender.leadership().during_term(sleep(SECOND)).await, Some(()));
        let late = async {
            sleep(2 * SECOND).await;
            unreachable!("a request went out after the deadline")
        };
        assert_eq!(sender.leadership().during_term(late).await, None::<()>);
    }
}
