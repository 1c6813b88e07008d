//! Requires that every image of a Pod comes from an allowed registry, or from an allowed part of one.

mod repository;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{PodSpec, WorkloadCaches, WorkloadKind};
use serde::Deserialize;

use crate::repository::Repository;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    registries: Option<Vec<String>>,
}

struct AllowedRegistries {
    allowed: Vec<Repository>,
    caches: WorkloadCaches,
}

impl Plugin for AllowedRegistries {
    fn manifest() -> Manifest {
        let subscriptions = WorkloadKind::ALL.iter().map(WorkloadKind::subscription);
        subscriptions.fold(Manifest::new("allowed-registries").namespace_local(), Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let entries = config.parse::<Settings>()?.registries.unwrap_or_default();
        if entries.is_empty() {
            return Err(Error::permanent(
                "no registry is allowed yet; list them in the plugin's settings, as in \
                 `config: {registries: [registry.example.com, docker.io/library]}`",
            ));
        }
        let parse = |entry: &String| {
            Repository::prefix(entry)
                .map_err(|why| Error::permanent(format!("bad `config.registries`: `{entry}` {why}")))
        };
        Ok(Self { allowed: entries.iter().map(parse).collect::<Result<_>>()?, caches: WorkloadCaches::default() })
    }

    fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
        if self.caches.is_revision(workload)? {
            return Ok(());
        }
        let spec = PodSpec::of(workload)?;
        let of_containers = spec.all_containers().map(|(place, container)| (place, &container.image));
        let of_volumes =
            spec.all_volumes().filter_map(|(place, volume)| Some((place, &volume.image.as_ref()?.reference)));
        for (place, image) in of_containers.chain(of_volumes) {
            if let Some(fault) = self.fault(image.as_deref().unwrap_or_default()) {
                let allowed: Vec<String> = self.allowed.iter().map(Repository::to_string).collect();
                let message = format!("{place} {fault}; use an image from {}", allowed.join(" or "));
                event
                    .report(Finding::fail("image-registry", message).severity(Severity::High).category("Supply chain"));
            }
        }
        Ok(())
    }
}

impl AllowedRegistries {
    fn fault(&self, image: &str) -> Option<String> {
        match Repository::of_image(image) {
            Some(repository) if self.allowed.iter().any(|prefix| prefix.contains(&repository)) => None,
            Some(repository) => Some(format!("pulls `{image}` from {repository}")),
            None if image.is_empty() => Some("names no image".to_owned()),
            None => Some(format!("names `{image}`, which is not an image reference")),
        }
    }
}

kubehook_sdk::export!(AllowedRegistries);
