//! A waiver, with the namespaces that it selects.

use std::sync::Arc;

use kubehook_capabilities::{Finding, IfUnknown, NamespaceSelection, namespace_informer};
use kubehook_cluster::{Object, SourceError};
use kubehook_informer::Informers;

use crate::spec::Waiver;

#[derive(Clone)]
pub struct LiveWaiver {
    pub waiver: Arc<Waiver>,
    /// Set if the waiver has a `namespaceSelector`.
    pub namespaces: Option<Arc<NamespaceSelection>>,
}

impl LiveWaiver {
    /// Starts the informer of the Namespaces, if any of `waivers` needs it.
    pub fn open_all(
        waivers: &[Waiver],
        informers: &Informers,
        confined_to: Option<&str>,
    ) -> Result<Vec<Self>, SourceError> {
        waivers.iter().map(|waiver| Self::open(waiver, informers, confined_to)).collect()
    }

    fn open(waiver: &Waiver, informers: &Informers, confined_to: Option<&str>) -> Result<Self, SourceError> {
        let mut namespaces = None;
        if let Some(selector) = waiver.namespace_selector() {
            let informer = namespace_informer(informers, confined_to)?;
            let selection =
                NamespaceSelection::new(selector.clone(), IfUnknown::Reject, informer, Vec::new(), informers);
            namespaces = Some(Arc::new(selection));
        }
        Ok(Self { waiver: Arc::new(waiver.clone()), namespaces })
    }

    pub fn covers(&self, finding: &Finding, object: &Object) -> bool {
        self.waiver.matches(finding, object)
            && self.namespaces.as_ref().is_none_or(|namespaces| namespaces.covers(object.key()))
    }
}
