//! An informer as a stream.

use futures::{Stream, StreamExt, future, stream};
use serde::de::DeserializeOwned;

use crate::typed::decode;
use crate::{DEFAULT_QUEUE_LIMIT, Event, EventFilter, EventKind, Informer, Mode, Outcome, WorkItem, WorkQueue};

/// One version of an object, from [`Informer::follow`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Followed<T> {
    /// The object; for a deleted one, its last known state.
    pub object: T,
    /// Whether the object was deleted, or left the query.
    pub deleted: bool,
}

impl Informer {
    /// The cache as initial adds, then each change from this call on. The contract on [`WorkQueue`] holds.
    ///
    /// The stream never ends, and keeps the informer running.
    pub fn events(&self) -> impl Stream<Item = Event> + Send + Unpin + use<> {
        let queue: WorkQueue = WorkQueue::new(self.clock().clone(), Mode::Follow, DEFAULT_QUEUE_LIMIT);
        let mut subscription = queue.subscribe();
        subscription.follow(vec![self.clone()], EventFilter::default());
        Box::pin(stream::unfold((queue, subscription), |(queue, subscription)| async move {
            loop {
                let delivery = queue.next().await;
                queue.finish(delivery.call, Outcome::Done);
                if let WorkItem::Event { event, .. } = delivery.item {
                    return Some((event, (queue, subscription)));
                }
            }
        }))
    }

    /// The object of each of the [`events`](Self::events) as a `T`. One that does not decode is skipped.
    pub fn follow<T: DeserializeOwned>(&self) -> impl Stream<Item = Followed<T>> + Unpin + use<T> {
        self.events().filter_map(|event| {
            let deleted = event.change.kind() == EventKind::Delete;
            future::ready(decode(&event.object).map(|object| Followed { object, deleted }))
        })
    }
}
