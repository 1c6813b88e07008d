//! The one task that calls a plugin.
//!
//! It owns the instance, so calls cannot overlap and no lock is held across one. Everything else
//! that it does, a swap included, happens between two calls.

mod answer;
mod call;
mod configure;
mod finalize;
mod judge;
mod succession;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Effects, Instance, TraceEvent};
use kubehook_informer::{Delivery, Outcome, QueueStats, Subscription, WorkItem};
use kubehook_sandbox::Folder;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::call::{Call, Failed};
use super::feeds::{Feeds, Inputs};
use super::load::{Arrival, Load, Version};
use super::subscriptions::Subscriptions;
use super::timers::Timers;
use super::verdicts::Verdicts;
use super::{Links, PreparedPlugin};
use crate::InboundEndpoint;
use crate::leadership::Term;
use crate::output::OutputWriter;

/// The version that gets the calls.
struct Current {
    prepared: PreparedPlugin,
    feeds: Feeds,
    /// The changes to `feeds`, which take their turn in the inbox.
    feed_subscriptions: Vec<Subscription>,
    /// The last that an instance accepted.
    inputs: Inputs,
    /// Those that its instances are started with.
    folders: Vec<Folder>,
    load: Load,
}

pub struct Dispatcher {
    links: Links,
    subscriptions: Subscriptions,
    timers: Timers,
    verdicts: Verdicts,
    port: OutputWriter,
    /// `None` while the host stands by.
    term: Option<Term>,
    current: Option<Current>,
    /// The version that the next term starts with.
    aside: Option<Version>,
    /// `None` after a fault, until the next call needs one.
    instance: Option<Instance>,
    /// Things dropped from the queue, as last logged.
    drops_reported: u64,
}

impl Dispatcher {
    pub(super) fn new(links: Links) -> Self {
        let (subscriptions, timers) = (Subscriptions::new(links.clone()), Timers::new(links.clone()));
        let (verdicts, port) = (Verdicts::new(links.clone()), links.shared.output.port());
        let (term, current, aside, instance) = (links.shared.options.leadership.term(), None, None, None);
        Self { links, subscriptions, timers, verdicts, port, term, current, aside, instance, drops_reported: 0 }
    }

    pub async fn run(mut self, mut versions: mpsc::UnboundedReceiver<Arrival>, stop: CancellationToken) {
        let (mut stopped, mut terms) = (pin!(stop.cancelled()), self.links.newest_terms.clone());
        let leadership = self.links.shared.options.leadership.clone();
        loop {
            let (port, inbox) = (&self.port, &self.links.inbox);
            let next_call = async {
                port.has_room().await;
                inbox.next().await
            };
            tokio::select! {
                biased;
                () = &mut stopped => return self.links.door.shut(),
                Ok(()) = terms.changed() => self.obey_new_terms(),
                term = leadership.next_term(self.term) => self.enter(term).await,
                Some(arrival) = versions.recv() => self.receive(arrival).await,
                Some(latecomer) = self.subscriptions.next_latecomer() => {
                    self.subscriptions.admit(latecomer);
                    self.follow_subscriptions();
                }
                delivery = next_call => match leadership.term() {
                    term if term == self.term => self.deliver(&delivery).await,
                    term => self.enter(term).await,
                },
            }
        }
    }

    /// Holds the running version to newer settings, whether or not those ever load.
    fn obey_new_terms(&mut self) {
        self.subscriptions.refilter();
        self.verdicts.doubt_all();
        self.verdicts.set_dry_run(self.is_dry_run());
        // A folder that an instance has opened cannot be taken back.
        if let Some(Current { prepared, folders, .. }) = &mut self.current
            && std::mem::replace(folders, prepared.authorizer().folders()) != *folders
        {
            self.instance = None;
        }
        self.aside.iter_mut().for_each(|version| version.started = None);
    }

    async fn deliver(&mut self, Delivery { item: task, attempt, waited, .. }: &Delivery<Arc<str>>) {
        let started = self.links.shared.informers.clock().now();
        self.links.stats.lock().begin_call(started, *waited);
        let timer = if let WorkItem::Task(task) = task { Timers::name_in(task) } else { None };
        let armed_for = timer.and_then(|name| self.timers.due(name));
        let result = match (task, timer) {
            (_, Some(name)) => self.call(Call::Timer(name), *attempt).await,
            (WorkItem::Synced, _) => {
                self.links.mark_heard();
                self.call(Call::Synced, *attempt).await
            }
            (WorkItem::Task(task), _) if InboundEndpoint::is_turn(task) => self.answer(task).await,
            (WorkItem::Task(task), _) if Verdicts::is_expiry(task) => {
                self.verdicts.expire_waivers();
                Ok(())
            }
            (WorkItem::Task(task), _) => match self.subscriptions.to_sweep(task).cloned() {
                Some(route) => self.sweep(&route, *attempt).await,
                None => Ok(()),
            },
            (WorkItem::Event { subscription: id, event, wanted }, _) => match self.subscriptions.route(*id) {
                Some(route) if self.subscriptions.are_judged() => {
                    self.judge(*id, &route.clone(), event, *wanted, *attempt).await
                }
                Some(route) if route.view.spec.finalizer => self.guard(&route.clone(), event, *wanted, *attempt).await,
                Some(_) if !wanted => Ok(()),
                Some(route) => self.call(Call::Event(&Arc::clone(&route.name), event), *attempt).await,
                None => self.reconfigure(*id, event, *attempt).await,
            },
        };
        let memory = self.instance.as_ref().map_or(0, Instance::memory);
        self.links.stats.lock().end_call(self.links.shared.informers.clock().now() - started, memory);
        let (outcome, wait) = match &result {
            Ok(()) => (Outcome::Done, Duration::ZERO),
            Err(Failed { failure, retry_after, .. }) => (failure.outcome(), *retry_after),
        };
        let retry_in = self.links.inbox.finish_with_min_delay(outcome, wait);
        if let Some(name) = timer.filter(|_| retry_in.is_none()) {
            self.timers.ticked(name, armed_for);
        }
        if let Err(failed) = result {
            failed.report(&self.links, *attempt, retry_in);
        }
        self.report_drops();
    }

    async fn apply(&mut self, effects: Effects, is_from_setup: bool) {
        if !effects.output.is_empty() {
            self.links.logger.trace(TraceEvent::Printed(&effects.output));
            self.port.write(effects.output);
        }
        if let Some(delay) = effects.requeue_after {
            self.links.inbox.requeue_after(delay);
        }
        effects.written.iter().for_each(|object| self.subscriptions.record_own_write(object));
        self.timers.apply(effects.timers, is_from_setup);
        if !effects.subscriptions.is_empty() {
            let refiltered = Box::pin(self.subscriptions.alter(effects.subscriptions)).await;
            self.follow_subscriptions();
            refiltered.iter().for_each(|(subscription, key)| self.verdicts.refiltered(subscription, key));
        }
        for (subscription, keys) in &effects.resyncs {
            self.subscriptions.resync(subscription, keys);
        }
    }

    /// Logs at the first drop, and then each time that the total has doubled.
    fn report_drops(&mut self) {
        let QueueStats { dropped_unseen, dropped_deletes, .. } = self.links.inbox.stats();
        if dropped_unseen + dropped_deletes > 2 * self.drops_reported {
            self.drops_reported = dropped_unseen + dropped_deletes;
            warn!(
                "plugin `{}` is behind by more than limits.queue: so far {dropped_unseen} objects came and went unseen, \
                 and {dropped_deletes} failing deletes were dropped",
                self.links.name
            );
        }
    }
}
