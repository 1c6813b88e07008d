//! Connects one subscription of a queue to its plugin's part.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::CacheView;
use kubehook_informer::{EventFilter, Informer, Informers, Mode, Subscription};
use tracing::error;

use super::blocking::blocking;
use super::format::{Scope, SubscriptionHeader, SubscriptionKey};
use super::monitor::CheckpointState;
use super::open_part::OpenPart;
use super::part::Part;
use super::recover::{Recover, Recovered};
use super::subscription::{BodyLengths, Live, Records, SubscriptionProgress};

/// How long a subscription's first call waits for its first save.
const FIRST_SAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// Has a subscription's progress saved. Drop it before the [`Subscription`]: the part then keeps the records.
pub struct TrackedSubscription {
    part: OpenPart,
    key: SubscriptionKey,
    mode: Mode,
    /// The informers of a scope that has not been saved yet.
    unsaved: Option<Vec<Informer>>,
}

impl TrackedSubscription {
    pub fn new(part: OpenPart, key: SubscriptionKey, mode: Mode) -> Self {
        part.lock().in_use.insert(key.clone());
        Self { part, key, mode, unsaved: None }
    }

    /// If the subscription has saved progress, a future that reads that and the changes since.
    pub fn recover(
        &self,
        scope: Scope,
        view: &CacheView,
        informers: Informers,
        queue_limit: usize,
    ) -> Option<impl Future<Output = Recovered> + use<>> {
        let part = self.part.lock();
        let saved = part.subscriptions.get(&self.key)?.to_saved()?;
        let plugin = part.header.key.plugin.clone();
        let recover = Recover {
            plugin,
            monitor: Arc::clone(self.part.monitor()),
            saved,
            scope,
            followed: view.informers.clone(),
            namespaces: view.namespaces.clone(),
        };
        Some(recover.run(informers, self.mode, queue_limit))
    }

    /// Has `subscription` follow `informers`, for the first time or in place of others. No save sees half of that.
    pub fn follow(
        &mut self,
        subscription: &mut Subscription,
        scope: Scope,
        informers: Vec<Informer>,
        filter: EventFilter,
        recovered: Option<Recovered>,
    ) {
        let Part { subscriptions, budget, .. } = &mut *self.part.lock();
        if subscriptions.get(&self.key).is_none_or(|progress| progress.header.scope != scope) {
            self.unsaved = Some(informers.clone());
        }
        let progress = subscriptions.entry(self.key.clone()).or_insert_with(|| {
            let key = self.key.clone();
            SubscriptionProgress::unsaved(SubscriptionHeader {
                key,
                scope: scope.clone(),
                positions: Vec::new(),
                unused_since: None,
            })
        });
        progress.set_scope(scope);
        progress.header.unused_since = None;
        progress.read_positions(&informers);

        let (recovery, bodies) = recovered.map(|Recovered { recovery, bodies }| (recovery, bodies)).unzip();
        if let Records::Stored(blocks) = &progress.records {
            let bodies: BodyLengths = bodies.unwrap_or_default();
            budget.charge(bodies.values().sum());
            if let Some(first) = blocks.first().map(|block| &block.bodies) {
                budget.measure(first.expanded_length().unwrap_or_default(), first.size());
            }
            let tracker = subscription.track(self.part.on_change());
            progress.records = Records::Live(Live { tracker, informers: Vec::new(), bodies });
        }
        // A run that ends gets one list and no later change, so its positions must not move on.
        if let (Records::Live(live), Mode::Follow) = (&mut progress.records, self.mode) {
            live.informers.clone_from(&informers);
        }
        match recovery {
            Some(recovery) => subscription.resume(filter, recovery),
            None => subscription.follow(informers, filter),
        }
        self.part.monitor().mark_changed();
    }

    /// Keeps the positions as they are until the next [`follow`](Self::follow). Call it before a handover.
    pub fn freeze_positions(&self) {
        if let Some(progress) = self.part.lock().subscriptions.get_mut(&self.key) {
            progress.freeze_positions();
        }
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved.is_none()
    }

    /// Waits briefly until a new scope has been saved. A crash before that would leave no position to go on from.
    pub async fn wait_for_first_save(&mut self) {
        let informers = self.unsaved.take().unwrap_or_default();
        let session = self.part.session();
        if session.monitor.status().state == CheckpointState::Failing {
            return;
        }
        let saved = async {
            for informer in informers {
                informer.sync_or_error(None).await.ok();
            }
            session.save().await;
        };
        tokio::time::timeout(FIRST_SAVE_TIMEOUT, saved).await.ok();
    }

    /// The namespaces of the objects that the subscription remembers and no longer covers.
    pub fn dormant_namespaces(&self) -> BTreeSet<String> {
        match self.part.lock().subscriptions.get(&self.key).map(|progress| &progress.records) {
            Some(Records::Live(live)) => live.tracker.dormant_namespaces(),
            _ => BTreeSet::new(),
        }
    }

    /// Drops the progress of a subscription that the plugin itself has ended.
    pub fn forget(self) {
        self.part.lock().remove(&self.key);
    }
}

impl Drop for TrackedSubscription {
    fn drop(&mut self) {
        let Part { subscriptions, budget, in_use, header, .. } = &mut *self.part.lock();
        in_use.remove(&self.key);
        match subscriptions.get_mut(&self.key) {
            Some(progress) if self.part.is_closing() => progress.freeze_positions(),
            Some(progress) => {
                if let Err(problem) = blocking(|| progress.retire(budget)) {
                    error!("plugin `{}` has lost the progress of `{}`: {problem}", header.key.plugin, self.key);
                }
                self.part.monitor().mark_changed();
            }
            None => self.part.monitor().mark_changed(),
        }
    }
}
