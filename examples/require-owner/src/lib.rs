//! Reports each Deployment that does not say who owns it.

use kubehook_sdk::prelude::*;

#[derive(serde::Deserialize)]
struct RequireOwner {
    label: Option<String>,
}

impl Plugin for RequireOwner {
    fn manifest() -> Manifest {
        Manifest::new("require-owner").watch("apps/v1", "Deployment")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    /// Add, update and resync all come here, unless their own methods are written.
    fn on_change(&mut self, event: &Event, deployment: &Object) -> Result<()> {
        let label = self.label.as_deref().unwrap_or("owner");
        if deployment.label(label).is_none() {
            let replicas: u32 = deployment.field("/spec/replicas")?.unwrap_or(1);
            event.report(Finding::fail("owner-label", format!("no `{label}` label (replicas: {replicas})")));
        }
        Ok(())
    }
}

kubehook_sdk::export!(RequireOwner);
