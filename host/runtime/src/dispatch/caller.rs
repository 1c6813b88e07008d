//! One call: start an instance if none is idle, call the pool, and commit the record.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_cluster::{Decoder, Object};
use kubehook_informer::{CallId, ChangeId};
use parking_lot::Mutex;

use super::commit::{Committer, SharedCommitter};
use super::error::WorkError;
use crate::load::{ConfigValues, LoadError, Route, Version};
use crate::pool::{Call, CallRecord, EventCall, Pool};

/// The version that gets the calls, with its instances.
pub struct ActiveVersion<P> {
    pub version: Arc<Version>,
    pub pool: P,
    /// The last live configuration that an instance accepted.
    pub config: Mutex<ConfigValues>,
}

/// Makes the calls for one item of the queue. Most items take one call; a finalizer can take none or several.
pub struct Caller<'a, P> {
    pub active: &'a ActiveVersion<P>,
    pub committer: &'a SharedCommitter,
    /// The queue's id of the item, unless the calls are for none.
    pub item: Option<CallId>,
    pub attempt: u32,
}

impl<P: Pool> Caller<'_, P> {
    pub async fn call(&self, call: Call) -> Result<(), WorkError> {
        let pool = &self.active.pool;
        // Another call can take the idle instance whenever this one waits.
        loop {
            let committer = self.committer.lock().await;
            if pool.has_idle_instance() {
                committer.begin(&call, self.attempt);
                break;
            }
            drop(committer);
            let config = self.active.config.lock().clone();
            if let Err(error) = Box::pin(self.add_instance(&config)).await {
                // Whatever `init` answered, the call itself has not been tried.
                return Err(WorkError::new(&call, Failure::Retry(LoadError::in_init(&error.failure).to_string())));
            }
        }
        let record = pool.call(call, self.attempt).await;
        self.commit(record).await
    }

    /// Adds a failure of the host's own steps for `call` to the plugin's history, and returns it.
    pub fn record_host_failure(&self, call: &EventCall, error: WorkError) -> WorkError {
        if let Some(recorder) = &self.active.version.recorder {
            recorder.record_host_failure(call, &error.failure, self.attempt, self.item);
        }
        error
    }

    /// Replaces the pool's instances with one that is started on `config`. No other call may be running.
    pub async fn replace_instances(&self, config: &ConfigValues) -> Result<(), WorkError> {
        self.active.pool.discard_instances(0);
        self.add_instance(config).await
    }

    /// Has a reconciler's call show a version that was just written, and that the cache may not have yet.
    pub fn show_to_reconciler(&self, committer: &Committer, route: &Route, written: &Object, call: &mut EventCall) {
        let Some(item) = self.item.filter(|_| route.spec().reconcile) else { return };
        let mut decoder = Decoder::new(Arc::clone(&route.resource), route.spec().projection.clone());
        if let Ok(object) = decoder.decode(written.json()) {
            // That version's own event is then no news.
            committer.queue.record_own_changes(item, &[ChangeId::of(written)]);
            call.event.object = object;
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.active.version.authorizer.is_dry_run()
    }

    async fn add_instance(&self, config: &ConfigValues) -> Result<(), WorkError> {
        let ActiveVersion { version, pool, .. } = self.active;
        let is_additional = pool.size().instances > 0;
        let mut record = pool.call(Call::Init(config.init_arguments(&version.settings)), self.attempt).await;
        if is_additional {
            // The first instance's `init` has asked for these, and calls may have changed them since.
            record.effects.timers.clear();
            record.effects.subscriptions.clear();
        }
        self.commit(record).await
    }

    async fn commit(&self, mut record: CallRecord) -> Result<(), WorkError> {
        if let Some(recorder) = &self.active.version.recorder {
            recorder.record(&mut record, self.attempt, self.item);
        }
        self.committer.lock().await.commit(record, self.item).await
    }
}
