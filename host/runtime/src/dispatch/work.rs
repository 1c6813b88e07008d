//! What each item of the queue leads to.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_informer::{Change, DeleteCause, Event, SubscriptionId, WorkItem};

use super::caller::Caller;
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
    caller: &mut Caller<'_, P>,
    finalizers: &mut Finalizers,
    unhandled: &mut Unhandled,
    endpoint: &InboundEndpoint,
) -> Result<(), WorkError> {
    match item {
        WorkItem::Event { subscription, event, wanted } => {
            // The only other subscriptions in the queue are those of the live configuration.
            let Some(live) = caller.committer.subscriptions.get_mut(subscription) else {
                return Box::pin(reconfigure(caller, &event)).await;
            };
            live.wait_for_first_save().await;
            let route = Arc::clone(&live.route);
            if route.spec().finalizer && event.delete_cause == Some(DeleteCause::Unsubscribed) {
                unhandled.note(subscription, event.object.key());
            }
            handle_event(&route, subscription, event, wanted, caller, finalizers).await
        }
        WorkItem::Synced => caller.call(Call::Synced).await,
        WorkItem::Task(Task::Timer(name)) => caller.call(Call::Timer(name)).await,
        WorkItem::Task(Task::Request(id)) => answer(id, caller, endpoint).await,
        WorkItem::Task(Task::Sweep(subscription)) => {
            match caller.committer.subscriptions.get(subscription).filter(|live| live.route.spec().finalizer) {
                Some(live) => Box::pin(unhandled.sweep(live)).await,
                None => Ok(()),
            }
        }
        WorkItem::Task(Task::ExpireWaivers) => {
            caller.committer.evaluations.expire_waivers();
            Ok(())
        }
    }
}

/// The queue has decided whether the plugin wants the event. An unwanted one is here for findings or a finalizer.
async fn handle_event<P: Pool>(
    route: &Route,
    subscription: SubscriptionId,
    mut event: Event,
    wanted: bool,
    caller: &mut Caller<'_, P>,
    finalizers: &mut Finalizers,
) -> Result<(), WorkError> {
    let is_policy = caller.committer.subscriptions.is_policy();
    let object = event.object.clone();
    if is_policy && wanted && route.is_evaluated_as_add(event.change.kind()) {
        event.change = Change::Add { initial: false };
    }
    let call = EventCall { subscription, subscription_name: Arc::clone(&route.name), event };
    let is_delete = call.is_delete();

    if is_policy && is_delete {
        caller.committer.dependencies.forget(subscription, object.key());
        caller.committer.evaluations.clear(subscription, &object);
    } else if is_policy && !wanted {
        caller.committer.evaluations.refresh(subscription, &object);
    }

    let result = if route.spec().finalizer {
        Box::pin(finalizers.handle(caller, route, call, wanted)).await
    } else if wanted {
        caller.call(Call::Event(call)).await
    } else {
        Ok(())
    };

    if let Err(error) = &result
        && is_policy
        && !is_delete
        && (!error.is_retried() || caller.attempt >= FAILURES_BEFORE_ERROR_FINDING)
    {
        let message = caller.committer.logger.sanitize(&error.failure.to_string());
        caller.committer.evaluations.record_failure(subscription, &object, &message);
    }
    result
}

/// A request is never repeated. Whether to try again is up to its sender.
async fn answer<P: Pool>(
    id: RequestId,
    caller: &mut Caller<'_, P>,
    endpoint: &InboundEndpoint,
) -> Result<(), WorkError> {
    let Some(pending) = endpoint.take(id) else { return Ok(()) };
    let result = caller.call(Call::Request(Box::new(pending))).await;
    result.map_err(|error| WorkError { failure: Failure::Permanent(error.failure.to_string()), ..error })
}
