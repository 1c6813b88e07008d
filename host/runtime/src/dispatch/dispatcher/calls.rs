//! Starts the items of the queue as far as the plugin's concurrency allows, and finishes them.
//!
//! All calls are futures of the dispatcher's one task. Another starts only while every running one waits for I/O, so a
//! plugin that never waits has one call and one instance.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kubehook_capabilities::FailureEvents;
use kubehook_cluster::Object;
use kubehook_informer::{Change, Delivery, Outcome, WorkItem};
use tokio::time::MissedTickBehavior;

use crate::dispatch::caller::{ActiveVersion, Caller};
use crate::dispatch::commit::{Committer, SharedCommitter};
use crate::dispatch::error::WorkError;
use crate::dispatch::finalizers::Finalizers;
use crate::dispatch::unhandled::Unhandled;
use crate::dispatch::work;
use crate::findings::InitialEvaluation;
use crate::inbound::InboundEndpoint;
use crate::leadership::{Leadership, Term};
use crate::load::{Handover, Reply};
use crate::output::OutputWriter;
use crate::pool::Pool;
use crate::stats::StatsRecorder;
use crate::task::{PluginQueue, Task};

/// An instance that has had no call for this long is retired, at the latest after as long again.
const RETIREMENT_INTERVAL: Duration = Duration::from_secs(30);
/// After the first failure, those that are retried sooner than this get no Event.
const MIN_BACKOFF_FOR_EVENT: Duration = Duration::from_secs(1);

/// What makes the dispatcher start no more calls. It acts on that when the running ones have ended.
pub enum Interruption<P> {
    Stop,
    Permissions,
    Secrets,
    Term(Option<Term>),
    LostTermEnded { is_own: bool },
    Handover(Handover<P>, Reply),
}

/// The parts of the dispatcher that stay the same while any call runs.
pub struct Calls<'a, P> {
    pub active: Option<&'a ActiveVersion<P>>,
    pub committer: &'a SharedCommitter,
    pub finalizers: &'a Finalizers,
    pub unhandled: &'a Unhandled,
    pub endpoint: &'a InboundEndpoint,
    pub failure_events: &'a FailureEvents,
    pub initial_evaluation: &'a InitialEvaluation,
    pub leadership: &'a Leadership,
    pub term: Option<Term>,
    pub saves_progress: bool,
    pub queue: &'a PluginQueue,
    pub stats: &'a StatsRecorder,
    pub output: &'a OutputWriter,
}

impl<P: Pool> Calls<'_, P> {
    /// Makes calls until `interruption`, and returns that when the running ones have ended.
    ///
    /// While `is_starting`, the first call waits until the saved progress has been read.
    pub async fn run_until(
        &self,
        interruption: impl Future<Output = Interruption<P>>,
        takes_items: bool,
        is_starting: &mut bool,
    ) -> Interruption<P> {
        let mut interruption = pin!(interruption);
        let mut running = FuturesUnordered::new();
        let concurrency = self.active.map_or(1, |active| active.version.concurrency);
        let mut retirement = tokio::time::interval(RETIREMENT_INTERVAL);
        retirement.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let interrupted = loop {
            if *is_starting {
                *is_starting = self.committer.lock().await.subscriptions.is_recovering();
            }
            let calls = running.len();
            let has_spare_instances =
                concurrency > 1 && self.active.is_some_and(|active| active.pool.size().instances > 1);
            tokio::select! {
                biased;
                interrupted = &mut interruption => break interrupted,
                Some(()) = running.next(), if calls > 0 => {}
                () = self.receive_arrival() => {}
                _ = retirement.tick(), if has_spare_instances => self.retire_instances(),
                // A process that was frozen may be past its term, and not have been told.
                delivery = self.next_item(calls), if takes_items && !*is_starting && calls < concurrency => match self.leadership.term() {
                    term if term == self.term => running.push(self.dispatch(delivery)),
                    term => {
                        self.queue.finish(delivery.call, Outcome::Retry);
                        break Interruption::Term(term);
                    }
                },
            }
        };
        while running.next().await.is_some() {}
        interrupted
    }

    /// Waits for the next item, and takes it only at a moment in which all of the `running` calls wait for I/O.
    ///
    /// A call that computes or commits wakes this task when it goes on, so the wait needs no waker of its own.
    async fn next_item(&self, running: usize) -> Delivery<Task> {
        let mut next = pin!(async {
            self.output.wait_for_room().await;
            self.queue.next().await
        });
        let is_busy =
            || self.active.is_some_and(|active| active.pool.is_computing()) || self.committer.try_lock().is_none();
        poll_fn(|context| if running > 0 && is_busy() { Poll::Pending } else { next.as_mut().poll(context) }).await
    }

    /// Waits for something that a subscription has waited for, and passes that on.
    async fn receive_arrival(&self) {
        poll_fn(|context| {
            let Some(mut committer) = self.committer.try_lock() else { return Poll::Pending };
            let Poll::Ready(Some(arrival)) = pin!(committer.subscriptions.next_arrival()).poll(context) else {
                return Poll::Pending;
            };
            committer.receive(arrival);
            Poll::Ready(())
        })
        .await;
    }

    fn retire_instances(&self) {
        if let Some(active) = self.active {
            active.pool.retire_unused();
            self.stats.set_pool_size(active.pool.size());
        }
    }

    async fn dispatch(&self, Delivery { call, item, attempt, waited, .. }: Delivery<Task>) {
        let Some(active) = self.active else {
            // An inbound request can be queued just as the last version ends.
            self.endpoint.close();
            self.queue.finish(call, Outcome::Done);
            return;
        };
        let started = self.stats.start_work(waited);
        let mut tick = None;
        let mut is_plugin_event = false;
        let mut existing_object = None;
        let is_synced = matches!(item, WorkItem::Synced);
        match &item {
            WorkItem::Task(Task::Timer(name)) => {
                tick = self.committer.lock().await.timers.due(name).map(|due| (name.clone(), due));
            }
            WorkItem::Event { subscription, event, wanted } => {
                let is_subscribed = self.committer.lock().await.subscriptions.get(*subscription).is_some();
                is_plugin_event = is_subscribed && *wanted;
                existing_object =
                    (is_subscribed && !matches!(event.change, Change::Delete { .. })).then(|| event.object.clone());
            }
            WorkItem::Synced => self.initial_evaluation.finish(),
            WorkItem::Task(_) => {}
        }

        let caller = Caller { active, committer: self.committer, item: Some(call), attempt };
        let result = work::perform(item, &caller, self.finalizers, self.unhandled, self.endpoint).await;

        let mut committer = self.committer.lock().await;
        self.stats.finish_work(started);
        self.stats.set_pool_size(active.pool.size());
        if is_synced {
            self.stats.update(|stats| stats.has_synced = true);
        }
        if is_plugin_event {
            self.stats.record_event(result.is_ok(), attempt);
        }
        // The queue must not look idle before the failure has been reported.
        let _busy = result.is_err().then(|| self.queue.expect_events());
        // A call that outlasts its term may have had its writes refused, whatever it answers.
        let was_interrupted = self.saves_progress && self.leadership.term() != self.term;
        let retry_in = match &result {
            _ if was_interrupted => self.queue.finish(call, Outcome::Retry),
            Ok(()) => self.queue.finish(call, Outcome::Done),
            Err(error) => self.queue.finish_with_min_delay(call, error.failure.outcome(), error.min_delay),
        };
        if let Some((name, due)) = tick.filter(|_| retry_in.is_none()) {
            committer.timers.finish_tick(&name, due);
        }
        if let Err(error) = result {
            active.version.recorder.iter().for_each(|recorder| recorder.history.note_retry(call, retry_in));
            error.report(&committer.logger, self.stats, attempt, retry_in);
            let is_news = attempt == 1 || retry_in.is_none_or(|delay| delay >= MIN_BACKOFF_FOR_EVENT);
            if let Some(object) = existing_object.filter(|_| is_news && !was_interrupted && !error.has_warned) {
                self.record_failure_event(active, &committer, &object, &error);
            }
        }
        committer.log_drops();
    }

    fn record_failure_event(
        &self,
        active: &ActiveVersion<P>,
        committer: &Committer,
        object: &Object,
        error: &WorkError,
    ) {
        let how = if error.is_retried() { "failed" } else { "failed permanently" };
        // The handler's name is left out, so that an add and its resyncs count as repeats of one Event.
        let message =
            committer.logger.sanitize(&format!("plugin `{}` {how}: {}", committer.logger.plugin, error.failure));
        let version = &active.version;
        self.failure_events
            .record(object, &message, &version.authorizer, &version.writer, || self.queue.expect_events());
    }
}
