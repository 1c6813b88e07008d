//! Runs the errand in each ConfigMap's `do` annotation, so that every step and expectation of a test has a subject.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use kubehook_sdk::prelude::*;
use kubehook_sdk::{LiveConfigMap, OwnerReference, cluster, http, metrics, schedule};
use serde_json::{Value, json};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Errands {
    hook: Option<http::Url>,
    cron: Option<String>,
}

fn copy(map: &Object) -> Result<()> {
    let metadata =
        json!({"namespace": map.namespace(), "name": map.name(), "ownerReferences": [OwnerReference::to(map)]});
    let data = map.field::<Value>("/data")?;
    cluster::apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))?;
    cluster::record_event(map, "Copied", "to a Secret")?;
    metrics::count("copies_total", &[("namespace", &map.namespace().unwrap_or_default())], 1.0)?;
    log::info(format_args!("copied {}", map.name()));
    log::debug("in detail");
    Ok(())
}

fn seconds() -> Result<u64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs())
}

impl Plugin for Errands {
    fn manifest() -> Manifest {
        Manifest::new("errands").watch("v1", "ConfigMap")
    }

    fn new(config: Config) -> Result<Self> {
        let plugin: Self = config.parse()?;
        if let Some(expression) = &plugin.cron {
            schedule::cron("tick", expression, "Europe/Paris")?;
        }
        Ok(plugin)
    }

    fn on_change(&mut self, event: &Event, map: &Object) -> Result<()> {
        match map.annotation("do").unwrap_or_default().as_str() {
            "copy" => copy(map)?,
            "post" => {
                let hook = self.hook.as_ref().ok_or_else(|| Error::permanent("there is no hook"))?;
                let request =
                    http::Request::post(hook).header("X-Map", map.name()).json(&json!({"name": map.name()}))?;
                println!("{}", String::from_utf8_lossy(request.send()?.error_for_status()?.body()));
            }
            "file" => std::fs::write(format!("/out/{}", map.name()), std::fs::read_to_string("/in/seed")? + "!")?,
            "nap" => {
                std::thread::sleep(Duration::from_secs(5));
                println!("woke at {}", seconds()?);
            }
            "dice" => {
                println!("{} rolled {}", map.name(), RandomState::new().hash_one(0));
                event.requeue_after(Duration::from_secs(60));
            }
            "churn" => drop(cluster::merge_patch(&map.target(), &json!({"data": {"seen": map.resource_version()}}))),
            "again" => schedule::resync("configmaps", &map.key())?,
            "hurry" => event.requeue_after(Duration::from_millis(1)),
            "promote" => {
                let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "promoted"}});
                cluster::create(&role)?;
            }
            "give-up" => return Err(Error::permanent("no use")),
            _ => {}
        }
        Ok(())
    }

    fn on_timer(&mut self, name: &str) -> Result<()> {
        println!("{name} at {}", seconds()?);
        Ok(())
    }

    fn on_request(&mut self, request: &inbound::Request) -> Result<inbound::Response> {
        println!("asked {}", request.query());
        let response = inbound::Response::new(202);
        Ok(match request.query() {
            "retry" => return Err(Error::retry("come back later")),
            "give-up" => return Err(Error::permanent("a private reason")),
            "panic" => panic!("a private reason"),
            "status" => inbound::Response::new(99),
            "header" => response.header("x-a", "1\r\nx-b: 2"),
            "length" => response.header("content-length", 1000).body("short"),
            "nap" => {
                log::info("napping");
                std::thread::sleep(Duration::from_secs(1));
                response.text("rested")
            }
            _ => response.header("x-cluster", cluster::url()).json(&json!({
                "headers": BTreeMap::from_iter(request.headers().to_vec()),
                "body": String::from_utf8_lossy(request.body()),
            }))?,
        })
    }

    fn on_finalize(&mut self, _: &Event, map: &Object) -> Result<()> {
        println!("finalized {}", map.name());
        Ok(())
    }

    fn on_configure(&mut self, maps: &[LiveConfigMap]) -> Result<()> {
        println!("{}", json!(maps.iter().map(|map| &map.data).collect::<Vec<_>>()));
        Ok(())
    }
}

kubehook_sdk::export!(Errands);
