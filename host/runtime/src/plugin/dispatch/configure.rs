//! Handing a running plugin a change to its live configuration.

use kubehook_capabilities::Failure;
use kubehook_informer::{Cause, Change, Event, SubscriptionId};
use tracing::{Level, info};

use super::Dispatcher;
use super::call::{Call, Failed};

impl Dispatcher {
    /// `event` says only that it is time to look. After any failure the last good configuration stays.
    pub(super) async fn reconfigure(&mut self, id: SubscriptionId, event: &Event, attempt: u32) -> Result<(), Failed> {
        let (logger, is_feed) = (&self.links.logger, |feed: &kubehook_informer::Subscription| feed.id() == id);
        let Some(current) = self.current.as_ref().filter(|current| current.feed_subscriptions.iter().any(is_feed))
        else {
            return Ok(());
        };
        if matches!(event.change, Change::Delete { .. }) && !event.object.kind().is_secret() {
            logger.log(
                Level::WARN,
                Some(&event.object),
                &format!("{} was deleted; its last content stays in force", event.object),
            );
        }
        let Some(inputs) = current.feeds.read(&current.inputs, logger).ok().filter(|inputs| *inputs != current.inputs)
        else {
            return Ok(());
        };
        let maps = inputs.config_maps().unwrap_or_default();
        let call = Call::Configure(event, &maps);
        let result = if inputs.has_same_config(&current.inputs) {
            self.call(call, attempt).await
        } else {
            // `config` is read in `init`, so a new value takes a new instance.
            let (started, effects) = current.prepared.start(self.links.state.clone(), &inputs).await;
            self.apply(effects, true).await;
            started.map(|instance| self.instance = Some(instance)).map_err(|failure| call.failed(failure))
        };
        if let Err(failed) = result {
            // It may have taken in half of the change.
            self.instance = None;
            let message = format!("{}\nthe last good configuration stays", failed.failure);
            let failure = if matches!(failed.failure, Failure::Retry(_)) { Failure::Retry } else { Failure::Permanent };
            return Err(call.failed(failure(message)));
        }
        info!("plugin `{}` took the new content of {}", self.links.name, event.object);
        self.current.iter_mut().for_each(|current| current.inputs.clone_from(&inputs));
        self.links.inbox.resync_all(Cause::Configuration);
        Ok(())
    }
}
