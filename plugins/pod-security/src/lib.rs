//! Judges Pods and Pod templates by the Pod Security Standards, as the API server of Kubernetes 1.34 does.

mod baseline;
mod control;
mod pod;
mod restricted;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::pod::Pod;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PodSecurity {
    level: Level,
    #[serde(skip)]
    caches: WorkloadCaches,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Baseline,
    Restricted,
}

impl Plugin for PodSecurity {
    fn manifest() -> Manifest {
        let subscriptions = WorkloadKind::ALL.iter().map(WorkloadKind::subscription);
        subscriptions.fold(Manifest::new("pod-security").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
        if self.caches.is_revision(workload)? {
            return Ok(());
        }
        let pod = Pod::of(workload)?;
        let stricter = match self.level {
            Level::Baseline => &[],
            Level::Restricted => restricted::CONTROLS,
        };
        let is_replaced = |rule| stricter.iter().any(|control| control.replaces.is_some_and(|old| old.rule == rule));
        for control in baseline::CONTROLS.iter().filter(|control| !is_replaced(control.rule)).chain(stricter) {
            if let Some(finding) = control.judge(&pod) {
                event.report(finding);
            }
        }
        Ok(())
    }
}

kubehook_sdk::export!(PodSecurity);
