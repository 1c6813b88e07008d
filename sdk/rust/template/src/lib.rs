//! Reports each Deployment that does not say who owns it.

use kubehook_sdk::prelude::*;

#[derive(serde::Deserialize)]
struct RequireLabel {
    label: Option<String>,
}

impl Plugin for RequireLabel {
    fn manifest() -> Manifest {
        Manifest::new("plugin-name").watch("apps/v1", "Deployment")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    /// Add, update and resync all come here, unless their own methods are written.
    fn on_change(&mut self, event: &Event, deployment: &Object) -> Result<()> {
        let label = self.label.as_deref().unwrap_or("owner");
        if deployment.label(label).is_none() {
            event.report(Finding::fail("owner-label", format!("no `{label}` label")));
        }
        Ok(())
    }
}

kubehook_sdk::export!(RequireLabel);
