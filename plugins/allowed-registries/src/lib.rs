//! Requires that every image of a Pod comes from an allowed registry, or from an allowed part of one.

use kubehook_sdk::prelude::*;
use kubehook_workloads::{ExtraKind, Location, Locator, Repository, Template, Violation, WorkloadCaches, WorkloadKind};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    registries: Option<Vec<String>>,
    extra_kinds: Option<Vec<ExtraKind>>,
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
        let Settings { registries, extra_kinds } = config.parse()?;
        let entries = registries.unwrap_or_default();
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
        Ok(Self {
            allowed: entries.iter().map(parse).collect::<Result<_>>()?,
            caches: WorkloadCaches::with_extra_kinds(extra_kinds.unwrap_or_default(), ExtraKind::subscription)?,
        })
    }

    fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
        let template = self.caches.template(workload);
        let own = self.violations(template)?;
        self.caches.report(event, template, &own, |owner| self.violations(owner).is_ok_and(|owners| owners == own))
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        self.caches.on_timer().map(drop)
    }
}

impl AllowedRegistries {
    fn violations(&self, template: Template<'_>) -> Result<Vec<Violation>> {
        let spec = template.spec()?;
        let locator = Locator::new(template, &spec);
        let of_containers = spec.all_containers().map(|(place, container)| (place, "/image", &container.image));
        let of_volumes = spec
            .all_volumes()
            .filter_map(|(place, volume)| Some((place, "/image/reference", &volume.image.as_ref()?.reference)));
        let violations = of_containers.chain(of_volumes).filter_map(|(place, field, image)| {
            let fault = self.fault(image.as_deref().unwrap_or_default())?;
            let allowed: Vec<String> = self.allowed.iter().map(Repository::to_string).collect();
            Some(Violation {
                rule: "image-registry",
                severity: Severity::High,
                category: "Supply chain",
                message: format!("{place} {fault}; use an image from {}", allowed.join(" or ")),
                omitted: Vec::new(),
                location: Location { image: image.clone(), ..locator.locate(place, field) },
            })
        });
        Ok(violations.collect())
    }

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
