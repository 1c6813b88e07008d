//! Waiting for the subscriptions that the `init` of a policy or an admission plugin opens.
//!
//! A policy that started without them would leave objects unevaluated, and a check would pass.

use std::ops::ControlFlow;
use std::sync::Arc;

use kubehook_capabilities::SubscriptionSpec;
use kubehook_cluster::SourceError;

use super::error::LoadError;
use super::prepared::PreparedPlugin;
use super::route::{Route, RouteOrigin};
use crate::pool::CallRecord;

/// Waits for their caches, which stay synced while the returned routes are held.
///
/// `report` gets each error, and decides whether to go on waiting for that subscription.
pub async fn sync_opened(
    init: &CallRecord,
    plugin: &PreparedPlugin,
    report: impl Fn(&SubscriptionSpec, &SourceError) -> Result<ControlFlow<()>, LoadError>,
) -> Result<Vec<Arc<Route>>, LoadError> {
    let mut routes = Vec::new();
    let needs_caches = plugin.reports_findings() || plugin.settings.admission.is_some();
    let changes = init.effects.subscriptions.values().filter(|_| needs_caches);
    for request in changes.filter_map(|change| change.opened.as_ref()) {
        let origin = RouteOrigin::Dynamic { admitted: None };
        let informers = &plugin.context.informers;
        routes.push(Route::open(&request.spec, &request.resource, origin, plugin.authorizer(), informers)?);
    }
    for route in &routes {
        for informer in &route.view.informers {
            let mut reported = None;
            while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
                if report(route.spec(), &error)?.is_break() {
                    break;
                }
                reported = Some(error);
            }
        }
    }
    Ok(routes)
}
