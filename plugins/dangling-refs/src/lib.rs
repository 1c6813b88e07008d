//! Finds Services that select no Pod, and references to ConfigMaps and Services that do not exist.
//!
//! Nothing here waits for the missing object. The host notes each lookup, and calls again when its answer may differ.

mod ingress;
mod references;
mod service;
mod workload;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind};
use serde::Deserialize;

const JUDGED: [EventKind; 3] = [EventKind::Add, EventKind::Update, EventKind::Resync];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DanglingRefs {
    #[serde(skip)]
    caches: WorkloadCaches,
}

impl Plugin for DanglingRefs {
    fn manifest() -> Manifest {
        let judged = |api_version, kind, fields: &[&str]| {
            Subscription::new(api_version, kind).keep(fields).changes(["/spec"]).events(JUDGED)
        };
        let workloads = WorkloadKind::ALL.iter().map(service::indexed_subscription);
        workloads
            .fold(Manifest::new("dangling-refs").namespace_local(), Manifest::subscribe)
            .subscribe(judged("v1", "Service", service::FIELDS))
            .subscribe(judged("networking.k8s.io/v1", "Ingress", ingress::FIELDS))
            .subscribe(Subscription::new("v1", "ConfigMap").metadata_only().events([]))
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let findings = match (object.api_version().as_str(), object.kind().as_str()) {
            ("v1", "ConfigMap") => Vec::new(),
            ("v1", "Service") => Vec::from_iter(service::judge(object, &mut self.caches)?),
            ("networking.k8s.io/v1", "Ingress") => ingress::references(object)?.judge(object)?,
            _ if workload::has_ended(object)? || self.caches.is_revision(object)? => Vec::new(),
            _ => workload::references(object)?.judge(object)?,
        };
        for finding in findings {
            event.report(finding.category("References"));
        }
        Ok(())
    }
}

kubehook_sdk::export!(DanglingRefs);
