//! A policy with an add handler alone. It fails a ConfigMap unless a live read finds the Service that it names.

use kubehook_sdk::prelude::*;

struct AddOnly;

impl Plugin for AddOnly {
    fn manifest() -> Manifest {
        Manifest::new("add-only").subscribe(Subscription::new("v1", "ConfigMap").events([EventKind::Add]))
    }

    fn new(_: Config) -> Result<Self> {
        Ok(Self)
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        let name: String = object.field("/data/service")?.unwrap_or_default();
        if cluster::get(&Target::new("v1", "Service", Key::new("default", &name)))?.is_none() {
            event.report(Finding::fail("service", format!("no Service {name}")));
        }
        Ok(())
    }
}

kubehook_sdk::export!(AddOnly);
