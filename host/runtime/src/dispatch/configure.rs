//! Hands a running plugin a change to its live configuration.

use kubehook_capabilities::Failure;
use kubehook_informer::{Cause, Change, Event};
use tracing::{Level, info};

use super::caller::Caller;
use super::error::WorkError;
use crate::pool::{Call, Pool};

/// Reads the configuration again, after `event` on one of its objects. After any failure the last good one stays.
pub async fn reconfigure<P: Pool>(caller: &Caller<'_, P>, event: &Event) -> Result<(), WorkError> {
    let logger = caller.committer.lock().await.logger.clone();
    let object = &event.object;
    if matches!(event.change, Change::Delete { .. }) && !object.kind().is_secret() {
        logger.log(Level::WARN, Some(object), &format!("{object} was deleted; its last content stays in force"));
    }
    let last = &caller.active.config.lock().clone();
    let Some(config) = caller.active.version.live_config.read(last, &logger).ok().filter(|config| config != last)
    else {
        return Ok(());
    };

    let result = if config.has_same_config(last) {
        // One instance takes the change. Any other is started again when it is needed.
        caller.active.pool.discard_instances(1);
        caller
            .call(Call::Configure { event: event.clone(), config_maps: config.config_maps().unwrap_or_default() })
            .await
    } else {
        // A plugin reads `config` only in `init`, so a new value takes a new instance.
        caller.replace_instances(&config).await
    };
    if let Err(error) = result {
        // The instance may have taken in half of the change.
        caller.active.pool.discard_instances(0);
        let message = format!("{}\nthe last good configuration stays", error.failure);
        let failure = match error.failure {
            Failure::Retry(_) => Failure::Retry(message),
            Failure::Permanent(_) | Failure::Fault(_) => Failure::Permanent(message),
        };
        return Err(WorkError { handler: "configure", subject: Some(object.to_string()), failure, ..error });
    }

    info!("plugin `{}` took the new content of {object}", logger.plugin);
    *caller.active.config.lock() = config;
    caller.committer.lock().await.queue.resync_all(Cause::Configuration);
    Ok(())
}

/// Starts an instance on the current values of `configFrom`, if they have changed.
///
/// After a failure the old values stay, and the Secret's own event reports it.
pub async fn take_new_secrets<P: Pool>(caller: &Caller<'_, P>) {
    let last = &caller.active.config.lock().clone();
    let read = caller.active.version.live_config.read(last, &caller.committer.lock().await.logger);
    let Some(config) = read.ok().filter(|config| !config.has_same_config(last)) else { return };
    if caller.replace_instances(&config).await.is_ok() {
        *caller.active.config.lock() = config;
        caller.committer.lock().await.queue.resync_all(Cause::Configuration);
    } else {
        caller.active.pool.discard_instances(0);
    }
}
