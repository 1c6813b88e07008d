//! Where the subscriptions of a checkpoint watched, whether or not they still exist.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubehook_cluster::Resource;

use super::format::SubscriptionHeader;

pub struct SavedScope {
    pub plugin: String,
    pub subscription: String,
    pub resource: Arc<Resource>,
    /// `None` stands for all namespaces.
    pub namespaces: BTreeSet<Option<String>>,
}

impl SavedScope {
    pub(super) fn of(plugin: &str, header: &SubscriptionHeader) -> Option<Self> {
        Some(Self {
            plugin: plugin.to_owned(),
            subscription: header.key.name.clone(),
            resource: header.scope.resource(&header.key.kind).ok()?,
            namespaces: header.positions.iter().map(|position| position.namespace.clone()).collect(),
        })
    }
}
