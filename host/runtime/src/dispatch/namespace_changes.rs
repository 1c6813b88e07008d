//! Tells a plugin's dispatcher of each namespace that enters or leaves a subscription's `namespaceSelector`.
//!
//! These do not wait in the plugin's queue, where the events of a namespace that has left would come before them.

use kubehook_informer::{ExpectedEvents, SubscriptionId};
use tokio::sync::mpsc;

use crate::load::Route;
use crate::task::PluginQueue;

pub struct NamespaceChange {
    pub subscription: SubscriptionId,
    pub namespace: String,
    /// The queue must not look idle before the change has been applied.
    _busy: ExpectedEvents,
}

pub struct NamespaceChanges {
    sender: mpsc::UnboundedSender<NamespaceChange>,
    receiver: mpsc::UnboundedReceiver<NamespaceChange>,
}

impl NamespaceChanges {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver }
    }

    /// Follows a route's selection. Call it before the subscription follows the route, so that no change is missed.
    pub fn follow(&self, subscription: SubscriptionId, route: &Route, queue: &PluginQueue) {
        let Some(namespaces) = &route.view.namespaces else { return };
        let sender = self.sender.clone();
        let queue = queue.clone();
        namespaces.on_change(move |namespace| {
            sender
                .send(NamespaceChange { subscription, namespace: namespace.to_owned(), _busy: queue.expect_events() })
                .ok();
        });
    }

    /// Waits for the next change. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<NamespaceChange> {
        self.receiver.recv().await
    }
}
