//! Waiting for a kind that the cluster does not serve yet.

use std::sync::Arc;

use kubehook_capabilities::SubscriptionSpec;
use kubehook_cluster::{Kind, Resource, SourceError};
use kubehook_informer::{Backoff, Informers};
use tracing::warn;

/// After `error`, asks for `kind` until the cluster has it. `report` gets each error that differs from the last.
pub async fn resolve_with_backoff(
    informers: &Informers,
    kind: &Kind,
    mut error: SourceError,
    report: impl Fn(&SourceError),
) -> Arc<Resource> {
    let clock = informers.clock();
    let mut failures = 0_u32;
    loop {
        failures = failures.saturating_add(1);
        clock.sleep(Backoff::after_request(&error, failures, clock)).await;
        match informers.resolve(kind).await {
            Ok(resource) => return resource,
            Err(same) if same == error => {}
            Err(new) => {
                report(&new);
                error = new;
            }
        }
    }
}

pub fn log_missing_optional(plugin: &str, optional: &SubscriptionSpec, error: &SourceError) {
    warn!("plugin `{plugin}` goes on without its optional subscription `{}` for now: {error}", optional.name);
}
