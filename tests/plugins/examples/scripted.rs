//! Prints every call with a count that it keeps in `state`, then does what the object's `do` annotation says.

use std::time::Duration;

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Scripted {
    tag: String,
    /// How long `init` takes, after it has read the count.
    init_millis: u64,
    init_retries: bool,
    /// Read from `state` only in `init`, as a plugin that caches it would.
    #[serde(skip)]
    calls: u64,
}

impl Scripted {
    fn act(&mut self, handler: &str, event: &Event, object: &Object, mut line: Value) -> Result<()> {
        self.calls += 1;
        state::set("calls", &self.calls)?;
        for (key, value) in [
            ("event", json!(handler)),
            ("name", json!(object.name())),
            ("value", json!(object.field::<String>("/data/value")?)),
            ("attempt", json!(event.attempt())),
            ("merged", json!(event.is_merged())),
            ("cause", json!(event.cause())),
            ("calls", json!(self.calls)),
            ("tag", json!(self.tag)),
        ] {
            line[key] = value;
        }
        println!("{line}");

        let order = object.annotation("do").unwrap_or_default();
        let (verb, argument) = order.split_once(' ').unwrap_or((&order, ""));
        match verb {
            "retry" if argument.is_empty() || event.attempt() <= argument.parse()? => {
                return Err(Error::retry("not yet"));
            }
            "give-up" => return Err(Error::permanent("no use")),
            "panic-once" if event.attempt() == 1 => panic!("just once"),
            "requeue" if handler == "add" => event.requeue_after(Duration::from_millis(argument.parse()?)),
            "log" => log::warn(argument),
            "stderr" => eprintln!("{argument}"),
            "nap" => {
                log::info("napping");
                std::thread::sleep(Duration::from_millis(argument.parse()?));
                print!(r#"{{"event":"woke"}}"#);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Plugin for Scripted {
    fn manifest() -> Manifest {
        Manifest::new("scripted").version("1.2.3").subscribe(Subscription::new("v1", "ConfigMap").name("maps"))
    }

    fn new(config: Config) -> Result<Self> {
        let plugin = Self { calls: state::get("calls")?.unwrap_or(0), ..config.parse()? };
        std::thread::sleep(Duration::from_millis(plugin.init_millis));
        if plugin.init_retries { Err(Error::retry("the moon is wrong")) } else { Ok(plugin) }
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("add", event, object, json!({ "initial": event.is_initial() }))
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        self.act("update", event, object, json!({ "old": old.field::<String>("/data/value")? }))
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("resync", event, object, json!({}))
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("delete", event, object, json!({ "stillExists": event.still_exists()? }))
    }

    fn on_synced(&mut self) -> Result<()> {
        println!("{}", json!({ "event": "synced", "tag": self.tag }));
        Ok(())
    }
}

kubehook_sdk::export!(Scripted);
