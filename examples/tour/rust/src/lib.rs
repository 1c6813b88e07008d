//! Prints a line for each event. When a ConfigMap is added or updated, it also runs the errand that its `do` annotation
//! names. Deployments go to a reconciler instead. At admission, which has no stdout, it logs the request.

mod errands;
mod reconciler;
mod review;

use kubehook_sdk::admission::Operation;
use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
struct Tour {
    hook: http::Url,
}

impl Plugin for Tour {
    fn manifest() -> Manifest {
        let maps = Subscription::new("v1", "ConfigMap")
            .name("maps")
            .operations([Operation::Create, Operation::Update, Operation::Delete])
            .index("team", Index::label("team"));
        let workloads = Subscription::new("apps/v1", "Deployment")
            .name("workloads")
            .namespace_selector("!frozen")
            .events([EventKind::Add, EventKind::Update])
            .reconcile()
            .owns(Subscription::new("v1", "Pod"));
        Manifest::new("tour")
            .namespace_local()
            .durable_state()
            .concurrency(2)
            .subscribe(maps)
            .subscribe(workloads)
            .needs(Permission::new("v1", "Secret", [Verb::Patch]))
            .needs(Permission::new("apps/v1", "Deployment", [Verb::Patch]).subresource("scale"))
    }

    fn handlers() -> Handlers<Self> {
        Handlers::new().on_change("Deployment", |_, event, deployment| reconciler::reconcile(event, deployment))
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        if admission::is_active() {
            review::log_request()?;
        } else {
            announce("add", event, object, json!({ "initial": event.is_initial() }))?;
        }
        errands::run(self, event, object)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        let more = json!({ "oldNote": note_of(old)?, "oldPartial": old.is_partial(), "merged": event.is_merged() });
        announce("update", event, object, more)?;
        errands::run(self, event, object)
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        announce("resync", event, object, json!({ "cause": event.cause() }))?;
        errands::judge(event, object)
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        if admission::is_active() {
            return review::protect(event, object);
        }
        let more = json!({
            "finalStateUnknown": event.is_final_state_unknown(),
            "stillExists": event.still_exists()?,
            "unsubscribed": event.is_unsubscribed(),
        });
        announce("delete", event, object, more)
    }

    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        announce("finalize", event, object, json!({ "terminating": object.is_terminating() }))
    }

    fn on_mutate(&mut self, _: &Event, object: &Object) -> Result<Patch> {
        review::publish(object)
    }

    fn on_synced(&mut self) -> Result<()> {
        log::info!("synced");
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

/// The count of calls is in `state`, so it goes on across a restart, and across a reload into another language.
fn announce(what: &str, event: &Event, object: &Object, mut line: Value) -> Result<()> {
    let calls = state::get::<u64>("calls")?.unwrap_or(0) + 1;
    state::set("calls", &calls)?;
    line["event"] = what.into();
    line["subscription"] = event.subscription().into();
    line["name"] = object.name().into();
    line["id"] = event.id().into();
    line["reason"] = json!(event.delete_reason()?);
    line["partial"] = object.is_partial().into();
    line["note"] = note_of(object)?.into();
    line["attempt"] = event.attempt().into();
    line["calls"] = calls.into();
    println!("{line}");
    Ok(())
}

/// A partial object may lack its annotations, and reading one would then fail the call.
fn note_of(object: &Object) -> Result<Option<String>> {
    Ok(if object.lacks("/metadata/annotations/note")? { None } else { object.annotation("note") })
}

kubehook_sdk::export!(Tour);
