//! Prints all that a checkpoint can change about each event, and counts its calls in durable state.

use kubehook_sdk::prelude::*;
use kubehook_sdk::state;
use serde_json::{Value, json};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Durable {
    /// Whether every call fails, so that its event stays in the queue.
    failing: bool,
}

/// The `data` of an object, if that is known.
fn data(object: &Object) -> Result<Value> {
    Ok(serde_json::from_str::<Value>(&object.json())?["data"].take())
}

impl Durable {
    fn handle(&self, handler: &str, event: &Event, object: &Object, old: Option<&Object>) -> Result<()> {
        if self.failing {
            return Err(Error::retry("not now"));
        }
        let calls = state::get::<u64>("calls")?.unwrap_or_default() + 1;
        state::set("calls", &calls)?;
        let line = json!({
            "event": handler, "name": object.name(), "id": event.id(), "calls": calls,
            "initial": event.is_initial(), "merged": event.is_merged(), "partial": object.is_partial(),
            "reason": event.delete_reason()?, "finalStateUnknown": event.is_final_state_unknown(),
            "data": data(object)?, "oldData": old.map(data).transpose()?,
        });
        println!("{line}");
        Ok(())
    }
}

impl Plugin for Durable {
    fn manifest() -> Manifest {
        Manifest::new("durable").watch("v1", "ConfigMap").durable_state()
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.handle("add", event, object, None)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        self.handle("update", event, object, Some(old))
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.handle("delete", event, object, None)
    }

    fn on_resync(&mut self, _: &Event, _: &Object) -> Result<()> {
        Ok(())
    }

    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.handle("finalize", event, object, None)
    }
}

kubehook_sdk::export!(Durable);
