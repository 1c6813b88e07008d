//! One call: start an instance if the pool has none, call the pool, and commit the record.

use std::sync::Arc;

use kubehook_capabilities::Failure;

use super::commit::Committer;
use super::error::WorkError;
use crate::load::{ConfigValues, LoadError, Version};
use crate::pool::{Call, Pool};

/// The version that gets the calls, with its instances.
pub struct ActiveVersion<P> {
    pub version: Arc<Version>,
    pub pool: P,
    /// The last live configuration that an instance accepted.
    pub config: ConfigValues,
}

/// Makes the calls for one item of the queue. Most items take one call; a finalizer can take none or several.
pub struct Caller<'a, P> {
    pub active: &'a mut ActiveVersion<P>,
    pub committer: &'a mut Committer,
    pub attempt: u32,
}

impl<P: Pool> Caller<'_, P> {
    pub async fn call(&mut self, call: Call) -> Result<(), WorkError> {
        if !self.active.pool.has_instance() {
            let config = self.active.config.clone();
            if let Err(error) = Box::pin(self.start_instance(&config)).await {
                // Whatever `init` answered, the call itself has not been tried.
                return Err(WorkError::new(&call, Failure::Retry(LoadError::in_init(&error.failure).to_string())));
            }
        }
        self.call_and_commit(call).await
    }

    /// Replaces the pool's instance with one that is started on `config`.
    pub async fn start_instance(&mut self, config: &ConfigValues) -> Result<(), WorkError> {
        self.call_and_commit(Call::Init(config.init_arguments(&self.active.version.settings))).await
    }

    pub fn is_dry_run(&self) -> bool {
        self.active.version.authorizer.is_dry_run()
    }

    async fn call_and_commit(&mut self, call: Call) -> Result<(), WorkError> {
        self.committer.begin(&call, self.attempt);
        let record = self.active.pool.call(call, self.attempt).await;
        self.committer.commit(record).await
    }
}
