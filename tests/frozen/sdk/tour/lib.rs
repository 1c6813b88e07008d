//! Prints a line for each event. When a ConfigMap is added or updated, it also runs the errand that its `do` annotation
//! names.

mod errands;

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
struct Tour {
    hook: http::Url,
}

impl Plugin for Tour {
    fn manifest() -> Manifest {
        let maps = Subscription::new("v1", "ConfigMap").name("maps").index("team", Index::label("team"));
        Manifest::new("tour").namespace_local().subscribe(maps).needs(Permission::new("v1", "Secret", [Verb::Patch]))
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        announce("add", event, object, json!({ "initial": event.is_initial() }))?;
        errands::run(self, event, object)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        announce("update", event, object, json!({ "oldNote": old.annotation("note"), "merged": event.is_merged() }))?;
        errands::run(self, event, object)
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        announce("resync", event, object, json!({ "cause": event.cause() }))?;
        errands::judge(event, object)
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        let more = json!({ "finalStateUnknown": event.is_final_state_unknown(), "stillExists": event.still_exists()? });
        announce("delete", event, object, more)
    }

    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        announce("finalize", event, object, json!({ "terminating": object.is_terminating() }))
    }

    fn on_synced(&mut self) -> Result<()> {
        log::info("synced");
        Ok(())
    }

    fn on_timer(&mut self, name: &str) -> Result<()> {
        println!("{}", json!({ "timer": name }));
        Ok(schedule::cancel(name)?)
    }

    fn on_configure(&mut self, maps: &[LiveConfigMap]) -> Result<()> {
        for map in maps {
            println!("{}", json!({ "configured": map.name, "data": map.data }));
        }
        Ok(())
    }

    fn on_request(&mut self, request: &inbound::Request) -> Result<inbound::Response> {
        let response = inbound::Response::new(201).header("x-query", request.query());
        Ok(response.header("x-to", request.header("x-from").unwrap_or_default()).body(request.body()))
    }
}

/// The count of calls is in `state`, so it goes on across a reload, also into another language.
fn announce(what: &str, event: &Event, object: &Object, mut line: Value) -> Result<()> {
    let calls = state::get::<u64>("calls")?.unwrap_or(0) + 1;
    state::set("calls", &calls)?;
    line["event"] = what.into();
    line["subscription"] = event.subscription().into();
    line["name"] = object.name().into();
    line["note"] = object.annotation("note").into();
    line["attempt"] = event.attempt().into();
    line["calls"] = calls.into();
    println!("{line}");
    Ok(())
}

kubehook_sdk::export!(Tour);
