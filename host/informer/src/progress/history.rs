//! Reads the changes between two versions, with a watch that ends.

use std::time::Duration;

use futures::StreamExt;
use kubehook_cluster::{Query, Reason, SourceError, WatchEvent, is_older};

use crate::Informers;

/// The shortest timeout that an API server takes for a watch.
const WATCH_DURATION: Duration = Duration::from_secs(1);
/// A server does not say when it has sent all past changes. A watch that it ends after this much silence has them all.
const SILENCE_AT_END: Duration = Duration::from_millis(500);

/// Passes each change after `from`, up to and including `to`, to `on_change`.
pub async fn read_history(
    informers: &Informers,
    query: &Query,
    from: &str,
    to: &str,
    mut on_change: impl FnMut(WatchEvent),
) -> Result<(), SourceError> {
    let clock = informers.clock();
    let mut version = from.to_owned();
    while is_older(&version, to) {
        let start = version.clone();
        let mut events = informers.with_timeout(informers.source().watch(query, &start, WATCH_DURATION)).await?;
        let mut last_contact = clock.now();
        while let Some(event) = informers.with_timeout(async { events.next().await.transpose() }).await? {
            event.version().clone_into(&mut version);
            if !is_older(to, &version) && !matches!(event, WatchEvent::Bookmark(_)) {
                on_change(event);
            }
            if !is_older(&version, to) {
                return Ok(());
            }
            last_contact = clock.now();
            tokio::task::coop::consume_budget().await;
        }
        if clock.now() - last_contact >= SILENCE_AT_END {
            return Ok(());
        }
        if version == start {
            return Err(SourceError::new(Reason::Unavailable, "the watch ended at once"));
        }
    }
    Ok(())
}
