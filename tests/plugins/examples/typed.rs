//! Uses every way that the SDK has to read an object, and every key of a manifest.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kubehook_sdk::prelude::*;
use serde_json::json;

struct Typed;

#[derive(serde::Deserialize)]
struct Data {
    value: String,
}

impl Plugin for Typed {
    fn manifest() -> Manifest {
        let everything = Subscription::new("example.com/v1", "Absent")
            .name("everything")
            .namespaces(["team-*"])
            .exclude_namespaces(["team-z"])
            .label_selector("app in (web, api)")
            .field_selector("metadata.name!=x")
            .resync(Duration::from_secs(90))
            .changes(["/spec/size"])
            .events([EventKind::Add, EventKind::Delete])
            .keep(["/spec"])
            .managed_fields()
            .optional();
        Manifest::new("typed")
            .subscribe(Subscription::of::<ConfigMap>())
            .subscribe(everything)
            .subscribe(Subscription::new("v1", "Node").metadata_only())
            .needs(Permission::new("v1", "Secret", [Verb::Get]).namespaces(["ops"]).names(["token"]))
    }

    fn new(_: Config) -> Result<Self> {
        Ok(Self)
    }

    fn on_change(&mut self, _: &Event, object: &Object) -> Result<()> {
        for key in ["seen/b", "seen/a", "seen/c", "other"] {
            state::set(key, &true)?;
        }
        state::delete("seen/c");
        let line = json!({
            "display": object.to_string(),
            "openapi": object.parse::<ConfigMap>()?.data,
            "own": object.field::<Data>("/data")?.map(|data| data.value),
            "missing": object.field::<String>("/data/nothing")?,
            "misfit": object.field::<u32>("/data/value").map_err(|error| error.to_string()).err(),
            "badPointer": object.field::<String>("data").map_err(|error| error.to_string()).err(),
            "labels": object.labels(),
            "label": object.label("app"),
            "annotations": object.annotations(),
            "keys": state::keys("seen/"),
        });
        println!("{line}");
        Ok(())
    }
}

kubehook_sdk::export!(Typed);
