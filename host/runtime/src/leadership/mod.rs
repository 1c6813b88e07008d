//! Whether this host may act, and until when. How it comes to have that right is not known here.
//!
//! The end of a term is read from the clock at each use. A process that was frozen past it has had no chance to
//! be told.

mod fence;

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

/// One unbroken stretch of acting. Nothing that a plugin knew in one carries over to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Term(u64);

#[derive(Clone, Copy, Default)]
struct Tenure {
    term: Term,
    until: Option<Instant>,
}

impl Tenure {
    fn term(&self) -> Option<Term> {
        self.until.is_some_and(|until| Instant::now() < until).then_some(self.term)
    }
}

/// The right to call plugins, write and send requests. The default has no end.
///
/// Without it, a [`Runtime`](crate::Runtime) stands by: it loads plugins and syncs their caches, and queues nothing.
#[derive(Clone, Default)]
pub struct Leadership(Option<watch::Receiver<Tenure>>);

/// Gives a [`Leadership`] and takes it away. It starts with none given.
#[derive(Default)]
pub struct LeadershipSender(watch::Sender<Tenure>);

impl LeadershipSender {
    /// The other end.
    pub fn leadership(&self) -> Leadership {
        Leadership(Some(self.0.subscribe()))
    }

    /// Lets the host act until then. If its last term has lapsed, this starts another.
    pub fn grant(&self, until: Instant) {
        self.0.send_if_modified(|tenure| {
            let is_new = tenure.term().is_none();
            *tenure = Tenure { term: Term(tenure.term.0 + u64::from(is_new)), until: Some(until) };
            is_new
        });
    }

    /// Ends the term, and abandons the requests that are under way.
    pub fn revoke(&self) {
        self.0.send_if_modified(|tenure| tenure.until.take().is_some());
    }
}

impl Leadership {
    /// Whether the host may act now.
    pub fn is_held(&self) -> bool {
        self.term().is_some()
    }

    pub(crate) fn term(&self) -> Option<Term> {
        self.0.as_ref().map_or(Some(Term::default()), |tenure| tenure.borrow().term())
    }

    /// Waits until the term is another than `known`, and returns it.
    pub(crate) async fn next_term(&self, known: Option<Term>) -> Option<Term> {
        let Some(mut tenure) = self.0.clone() else {
            return if known.is_none() { self.term() } else { pending().await };
        };
        loop {
            let term = tenure.borrow_and_update().term();
            if term != known {
                return term;
            }
            if tenure.changed().await.is_err() {
                return pending().await;
            }
        }
    }

    /// Does `work` unless this term ends first. It takes no step after that, such as sending on a late connection.
    pub(crate) async fn during_term<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let term = Some(self.term()?);
        let (mut work, mut ended) = (pin!(work), pin!(self.next_term(term)));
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
