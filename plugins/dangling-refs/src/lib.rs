//! Finds Services that select no Pod, and references to ConfigMaps, Secrets and Services that do not exist.
//!
//! Nothing here waits for the missing object. The host notes each lookup, and calls again when its answer may differ.

mod ingress;
mod references;
mod role;
mod secrets;
mod service;
mod workload;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{ExtraKind, Template, Violation, WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::references::References;
use crate::role::Role;
use crate::service::WorkloadSubscriptions;

const EVALUATED: [EventKind; 3] = [EventKind::Add, EventKind::Update, EventKind::Resync];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    extra_kinds: Option<Vec<ExtraKind>>,
}

struct DanglingRefs {
    caches: WorkloadCaches,
    workloads: WorkloadSubscriptions,
    /// The name of the subscription to Secrets, if they are granted.
    secrets: Option<String>,
}

impl Plugin for DanglingRefs {
    fn manifest() -> Manifest {
        let evaluated = |api_version, kind, fields: &[&str], changes: &[&str]| {
            Subscription::new(api_version, kind).keep(fields).changes(changes).events(EVALUATED)
        };
        let workloads = WorkloadKind::ALL.iter().map(service::indexed_subscription);
        workloads
            .fold(Manifest::new("dangling-refs").namespace_local(), Manifest::subscribe)
            .subscribe(evaluated("v1", "Service", service::FIELDS, &["/spec"]))
            .subscribe(evaluated(
                "networking.k8s.io/v1",
                "Ingress",
                ingress::FIELDS,
                &["/spec", "/metadata/annotations"],
            ))
            .subscribe(Subscription::new("v1", "ConfigMap").metadata_only().events([]))
    }

    fn new(config: Config) -> Result<Self> {
        let extra_kinds = config.parse::<Settings>()?.extra_kinds.unwrap_or_default();
        let caches = WorkloadCaches::with_extra_kinds(extra_kinds, service::indexed_extra_subscription)?;
        Ok(Self { caches, workloads: WorkloadSubscriptions::default(), secrets: secrets::subscribe()? })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let template = self.caches.template(object);
        let own = self.violations(template)?;
        self.caches.report(event, template, &own, |owner| self.violations(owner).is_ok_and(|owners| owners == own))
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        // No lookup has been made in the cache of a kind that joins late.
        if self.caches.on_timer()? {
            self.workloads = WorkloadSubscriptions::default();
            for own in subscriptions::current().iter().filter(|own| own.api_version == "v1" && own.kind == "Service") {
                schedule::resync_selected(&own.name, Selection::all())?;
            }
        }
        Ok(())
    }
}

impl DanglingRefs {
    fn violations(&self, template: Template<'_>) -> Result<Vec<Violation>> {
        let object = template.workload;
        let role =
            if template.kind.is_some() { Role::Workload } else { Role::of(&object.api_version(), &object.kind()) };
        let mut references = References::new(object, self.secrets.as_deref());
        match role {
            Role::Referent => {}
            Role::Service => return Ok(Vec::from_iter(service::evaluate(object, &self.workloads, &self.caches)?)),
            Role::Ingress => ingress::add_references(object, &mut references)?,
            Role::Workload if workload::has_ended(template)? => {}
            Role::Workload => workload::add_references(template, &mut references)?,
        }
        Ok(references.into_violations())
    }
}

kubehook_sdk::export!(DanglingRefs);
