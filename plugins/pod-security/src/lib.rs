//! Judges Pods and Pod templates by the Pod Security Standards, as the API server's PodSecurity admission does.

mod baseline;
mod control;
mod pod;
mod restricted;
mod version;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::control::Control;
use crate::pod::Pod;
use crate::version::Version;

struct PodSecurity {
    version: Version,
    controls: Vec<&'static Control>,
    caches: WorkloadCaches,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    level: Level,
    version: Version,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Baseline,
    Restricted,
}

impl Level {
    /// The controls that apply at `version`. Each supersedes an earlier one of its rule, and the one that it `replaces`.
    fn controls(self, version: Version) -> Vec<&'static Control> {
        let stricter = match self {
            Self::Baseline => &[],
            Self::Restricted => restricted::CONTROLS,
        };
        let mut controls: Vec<&Control> = Vec::new();
        for control in baseline::CONTROLS.iter().chain(stricter).filter(|control| control.since <= version) {
            let superseded = control.replaces.unwrap_or(control).rule;
            controls.retain(|earlier| earlier.rule != superseded);
            controls.push(control);
        }
        controls
    }
}

impl Plugin for PodSecurity {
    fn manifest() -> Manifest {
        let subscriptions = WorkloadKind::ALL.iter().map(WorkloadKind::subscription);
        subscriptions.fold(Manifest::new("pod-security").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let Settings { level, version } = config.parse()?;
        let newest = Version::NEWEST;
        if version > newest {
            log::warn(format!("`version` {version} is newer than this plugin knows, so it evaluates by {newest}"));
        }
        Ok(Self { version, controls: level.controls(version), caches: WorkloadCaches::default() })
    }

    fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
        if self.caches.is_revision(workload)? {
            return Ok(());
        }
        let pod = Pod::of(workload)?;
        for control in &self.controls {
            if let Some(finding) = control.judge(&pod, self.version) {
                event.report(finding);
            }
        }
        Ok(())
    }
}

kubehook_sdk::export!(PodSecurity);
