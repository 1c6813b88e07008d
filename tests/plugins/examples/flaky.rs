//! Prints what `event-log` would, and fails or panics on some versions before it gets through them.

use kubehook_sdk::prelude::*;
use serde_json::json;

struct Flaky;

fn handle(handler: &str, event: &Event, object: &Object, old: Option<&Object>) -> Result<()> {
    let version: u64 = object.resource_version().parse()?;
    let (panics, fails) =
        (version.is_multiple_of(97) && event.attempt() == 1, version.is_multiple_of(7) && event.attempt() < 4);
    let line = json!({
        "tag": "flaky", "event": handler, "name": object.name(), "uid": object.uid(), "failed": panics || fails,
        "resourceVersion": object.resource_version(), "oldResourceVersion": old.map(Object::resource_version), "merged": event.is_merged(),
    });
    println!("{line}");
    assert!(!panics, "an unlucky version");
    if fails { Err(Error::retry("an unlucky version")) } else { Ok(()) }
}

impl Plugin for Flaky {
    fn manifest() -> Manifest {
        Manifest::new("flaky").watch("v1", "ConfigMap")
    }

    fn new(_: Config) -> Result<Self> {
        Ok(Self)
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        handle("add", event, object, None)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        handle("update", event, object, Some(old))
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        handle("resync", event, object, None)
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        handle("delete", event, object, None)
    }
}

kubehook_sdk::export!(Flaky);
