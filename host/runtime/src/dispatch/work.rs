//! What each item of the queue leads to.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_informer::{Change, DeleteCause, Event, SubscriptionId, WorkItem};

use super::caller::Caller;
use super::commit::Committer;
use super::configure::reconfigure;
use super::error::WorkError;
use super::finalizers::Finalizers;
use super::unhandled::Unhandled;
use crate::inbound::InboundEndpoint;
use crate::load::Route;
use crate::pool::{Call, EventCall, Pool};
use crate::task::{RequestId, Task};

/// After this many failures in a row, a policy's findings on the object are marked as possibly outdated.
const FAILURES_BEFORE_ERROR_FINDING: u32 = 3;

pub async fn perform<P: Pool>(
    item: WorkItem<Task>,
    caller: &Caller<'_, P>,
    finalizers: &Finalizers,
    unhandled: &Unhandled,
    endpoint: &InboundEndpoint,
) -> Result<(), WorkError> {
    match item {
        WorkItem::Event { subscription, event, wanted } => {
            let mut committer = caller.committer.lock().await;
            // Any other subscription is one of the live configuration, or has just been ended by another call.
            let Some(live) = committer.subscriptions.get_mut(subscription) else {
                let is_configuration = committer.config_subscriptions.iter().any(|config| config.id() == subscription);
                drop(committer);
                return if is_configuration { Box::pin(reconfigure(caller, &event)).await } else { Ok(()) };
            };
            live.wait_for_first_save().await;
            let route = Arc::clone(&live.route);
            if route.spec().finalizer && event.delete_cause == Some(DeleteCause::Unsubscribed) {
                unhandled.note(subscription, event.object.key());
            }
            let mut call = prepare_event(&committer, &route, subscription, event, wanted);
            if route.spec().reconcile
                && wanted
                && !call.is_delete()
                && let Some(written) = committer.plugin_state.newer_own_write(&call.event.object)
            {
                caller.show_to_reconciler(&committer, &route, &written, &mut call);
            }
            drop(committer);
            handle_event(&route, call, wanted, caller, finalizers).await
        }
        WorkItem::Synced => {
            if caller.attempt == 1 {
                caller.committer.lock().await.evaluations.log_unused_waivers(caller.active.version.authorizer.shard);
            }
            caller.call(Call::Synced).await
        }
        WorkItem::Task(Task::Timer(name)) => caller.call(Call::Timer(name)).await,
        WorkItem::Task(Task::Request(id)) => answer(id, caller, endpoint).await,
        WorkItem::Task(Task::Sweep(subscription)) => {
            let committer = caller.committer.lock().await;
            let live = committer.subscriptions.get(subscription).filter(|live| live.route.spec().finalizer);
            let Some((route, left)) = live.map(|live| (Arc::clone(&live.route), live.dormant_namespaces())) else {
                return Ok(());
            };
            drop(committer);
            Box::pin(unhandled.sweep(subscription, &route, left)).await
        }
        WorkItem::Task(Task::ReapplyWaivers) => {
            caller.committer.lock().await.evaluations.reapply_waivers();
            Ok(())
        }
        WorkItem::Task(Task::ExpireWaivers) => {
            caller.committer.lock().await.evaluations.expire_waivers();
            Ok(())
        }
    }
}

/// Turns an event into a call, and updates the findings and lookups that no call will.
fn prepare_event(
    committer: &Committer,
    route: &Route,
    subscription: SubscriptionId,
    mut event: Event,
    wanted: bool,
) -> EventCall {
    let Committer { subscriptions, dependencies, evaluations, .. } = committer;
    let is_policy = subscriptions.is_policy();
    if is_policy && wanted && route.is_evaluated_as_add(event.change.kind()) {
        event.change = Change::Add { initial: false };
    }
    let is_delete = matches!(event.change, Change::Delete { .. });
    let has_lookups = dependencies.follows_lookups(route, is_policy);
    if has_lookups && is_delete {
        dependencies.forget(subscription, event.object.key());
    }
    if is_policy && is_delete {
        evaluations.clear(subscription, &event.object);
    } else if is_policy && !wanted {
        evaluations.refresh(subscription, &event.object);
    }
    EventCall {
        subscription,
        subscription_name: Arc::clone(&route.name),
        event,
        follows_lookups: has_lookups && !is_delete,
    }
}

/// The queue has decided whether the plugin wants the event. An unwanted one is here for findings or a finalizer.
async fn handle_event<P: Pool>(
    route: &Route,
    call: EventCall,
    wanted: bool,
    caller: &Caller<'_, P>,
    finalizers: &Finalizers,
) -> Result<(), WorkError> {
    let subscription = call.subscription;
    let evaluated = (caller.active.version.is_policy && !call.is_delete()).then(|| call.event.object.clone());
    let result = if route.spec().finalizer {
        Box::pin(finalizers.handle(caller, route, call, wanted)).await
    } else if wanted {
        caller.call(Call::Event(call)).await
    } else {
        Ok(())
    };

    if let Err(error) = &result
        && let Some(object) = evaluated
        && (!error.is_retried() || caller.attempt >= FAILURES_BEFORE_ERROR_FINDING)
    {
        let Committer { subscriptions, evaluations, logger, .. } = &*caller.committer.lock().await;
        if subscriptions.get(subscription).is_some() {
            evaluations.record_failure(subscription, &object, &logger.sanitize(&error.failure.to_string()));
        }
    }
    result
}

/// A request is never repeated. Whether to try again is up to its sender.
async fn answer<P: Pool>(id: RequestId, caller: &Caller<'_, P>, endpoint: &InboundEndpoint) -> Result<(), WorkError> {
    let Some(pending) = endpoint.take(id) else { return Ok(()) };
    let result = caller.call(Call::Request(Box::new(pending))).await;
    result.map_err(|error| WorkError { failure: Failure::Permanent(error.failure.to_string()), ..error })
}
