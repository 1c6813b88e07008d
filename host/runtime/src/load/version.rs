//! One version of a plugin, ready to run.

use std::sync::Arc;

use kubehook_capabilities::grants::Authorizer;
use kubehook_capabilities::{InstanceContext, LinkedComponent, SubscriptionSpec};
use kubehook_cluster::{SourceError, Writer};

use super::config::LiveConfig;
use super::route::Route;
use super::waivers::LiveWaiver;
use crate::history::CallRecorder;
use crate::spec::Settings;

/// One module with one set of settings, and the synced caches of its subscriptions. It never changes.
///
/// The dispatcher publishes the version that it has accepted on a watch channel, on a standby too.
pub struct Version {
    /// The module's name and version, and the start of its digest.
    pub label: String,
    /// The module's digest.
    pub digest: String,
    /// What the module's manifest gives as its version.
    pub module_version: Option<String>,
    pub settings: Arc<Settings>,
    pub authorizer: Authorizer,
    pub subscriptions: Vec<DeclaredSubscription>,
    pub waivers: Vec<LiveWaiver>,
    pub live_config: LiveConfig,
    /// Whether the plugin can report findings.
    pub is_policy: bool,
    /// Whether the plugin's state is saved in its checkpoint.
    pub has_durable_state: bool,
    /// How many calls may run at once.
    pub concurrency: usize,
    /// Makes the plugin's requests, as its service account if it has one.
    pub writer: Arc<dyn Writer>,
    /// Whether nothing could ever call the plugin, once it has synced.
    pub is_idle: bool,
    /// `None` if the version's calls are not recorded.
    pub recorder: Option<CallRecorder>,
    /// Starts further instances of the module, for replays. A fake pool has none.
    pub program: Option<Program>,
}

/// A compiled module, and what its instances run in.
#[derive(Clone)]
pub struct Program {
    pub component: LinkedComponent,
    pub context: InstanceContext,
}

/// A subscription of the manifest or the settings.
pub struct DeclaredSubscription {
    pub spec: SubscriptionSpec,
    /// The error is that of an optional subscription whose kind was not there at the load.
    pub route: Result<Arc<Route>, SourceError>,
}
