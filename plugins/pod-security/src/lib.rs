//! Evaluates Pods and Pod templates by the Pod Security Standards, as the API server's PodSecurity admission does.
//!
//! A template is evaluated as the Pod that it would make. So under `hostNetwork` its ports fail `host-ports`, although
//! the API server's warning about the template leaves that out. A field of the wrong type is an error and not a pass.
//! So is a spec with no containers, or a container with no name.
//!
//! `make test ONLY=policies` sends generated Pods to a real 1.34 API server at both levels, and compares the controls
//! that it names with the findings: for each Pod as a manifest, as a template, and as stored. It also compares
//! manifests at ten older versions, at restricted. `make compare-pss` runs `tests/pod-security`, and `SEED=2` generates
//! other Pods. That is not part of `make test`, since it fetches Go 1.27 and compiles Kubernetes' API types.

mod baseline;
mod control;
mod pod;
mod restricted;
mod standard;
mod version;

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{ExtraKind, Template, Violation, WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::pod::Pod;
use crate::standard::{Controls, Level, Standard};
use crate::version::Version;

struct PodSecurity {
    configured: Standard,
    /// The controls of each standard that has been used.
    controls: BTreeMap<Standard, Controls>,
    /// The name of the subscription to Namespaces, unless the settings leave it out.
    namespaces: Option<String>,
    caches: WorkloadCaches,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    level: Level,
    version: Version,
    extra_kinds: Option<Vec<ExtraKind>>,
}

impl Plugin for PodSecurity {
    fn manifest() -> Manifest {
        let namespaces = Subscription::new("v1", "Namespace").metadata_only().events([]).optional();
        let subscriptions = WorkloadKind::ALL.iter().map(WorkloadKind::subscription).chain([namespaces]);
        subscriptions.fold(Manifest::new("pod-security").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let Settings { level, version, extra_kinds } = config.parse()?;
        let newest = Version::NEWEST;
        if version > newest {
            log::warn(format!("`version` {version} is newer than this plugin knows, so it evaluates by {newest}"));
        }
        let namespaces =
            subscriptions::current().into_iter().find(|own| own.api_version == "v1" && own.kind == "Namespace");
        Ok(Self {
            configured: Standard { level, version: version.min(newest) },
            controls: BTreeMap::new(),
            namespaces: namespaces.map(|own| own.name),
            caches: WorkloadCaches::with_extra_kinds(extra_kinds.unwrap_or_default(), ExtraKind::subscription)?,
        })
    }

    fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
        let standards = self.standards(workload)?;
        for standard in &standards {
            self.controls.entry(*standard).or_insert_with(|| standard.controls());
        }
        let template = self.caches.template(workload);
        let own = self.violations(template, &standards)?;
        let are_owners = |owner: Template<'_>| self.violations(owner, &standards).is_ok_and(|owners| owners == own);
        self.caches.report(event, template, &own, are_owners)
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        self.caches.on_timer().map(drop)
    }
}

impl PodSecurity {
    /// The standards that a workload must meet, the higher level first.
    ///
    /// Of two versions, each forbids something that the other allows. So both apply if they differ.
    fn standards(&self, workload: &Object) -> Result<Vec<Standard>> {
        let configured = self.configured;
        Ok(match self.namespace(workload)?.and_then(|namespace| configured.enforced_by(&namespace)) {
            None => vec![configured],
            Some(enforced) if enforced.version == configured.version => vec![enforced.max(configured)],
            Some(enforced) if enforced.level > configured.level => vec![enforced, configured],
            Some(enforced) => vec![configured, enforced],
        })
    }

    /// The host notes this lookup, and evaluates the workload again when its Namespace changes.
    fn namespace(&self, workload: &Object) -> Result<Option<Object>> {
        let Some((subscription, name)) = self.namespaces.as_ref().zip(workload.namespace()) else { return Ok(None) };
        match cache::get(subscription, &Key { namespace: None, name }) {
            // The host has logged that Namespaces cannot be listed.
            Err(Problem::Unavailable(_)) => Ok(None),
            found => Ok(found?),
        }
    }

    fn violations(&self, template: Template<'_>, standards: &[Standard]) -> Result<Vec<Violation>> {
        let spec = template.spec()?;
        let pod = Pod::new(template, &spec)?;
        let mut failures = Vec::new();
        for standard in standards {
            self.controls[standard].evaluate(&pod, &mut failures);
        }
        Ok(failures.into_iter().flat_map(|failure| failure.into_violations(&pod)).collect())
    }
}

kubehook_sdk::export!(PodSecurity);
