//! A policy that reports what each ConfigMap's data says, and fails it where a lookup of a Service finds none.
//! At admission it also says what it is asked, and patches as the data says.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

struct Judge {
    /// The name that `config.banned` has.
    banned: Option<String>,
}

/// `RESULT RULE [SEVERITY [MESSAGE]]`.
fn finding(line: &str) -> Result<Finding> {
    let mut words = line.splitn(4, ' ');
    let (result, rule) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let severity = serde_json::from_value(words.next().unwrap_or("medium").into())?;
    let message = words.next().unwrap_or("it says so");
    let finding = match result {
        "fail" => Finding::fail(rule, message),
        "warn" => Finding::warn(rule, message),
        "pass" => Finding::pass(rule, message),
        _ => Finding::error(rule, message),
    };
    Ok(finding.severity(severity).category("Said"))
}

impl Plugin for Judge {
    fn manifest() -> Manifest {
        let services =
            Subscription::new("v1", "Service").events([]).index("port", Index::fields(["/spec/ports/*/port"]));
        Manifest::new("judge").watch("v1", "ConfigMap").subscribe(services)
    }

    fn new(config: Config) -> Result<Self> {
        Ok(Self { banned: config.parse::<Value>()?["banned"].as_str().map(str::to_owned) })
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        if admission::is_active() && object.annotation("keep").is_some() {
            event.report(Finding::fail("keep", "it must stay"));
        }
        Ok(())
    }

    fn on_mutate(&mut self, event: &Event, object: &Object) -> Result<Patch> {
        object.edit(|map: &mut Value| {
            match map["data"]["mutate"].as_str() {
                Some("once") => map["data"]["mutated"] = "yes".into(),
                Some("always") => map["data"]["count"] = format!("{}+", map["data"]["count"]).into(),
                Some("rename") => map["metadata"]["name"] = "other".into(),
                Some("report") => event.report(Finding::fail("early", "it is too early")),
                _ => {}
            }
            Ok(())
        })
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name());
        println!("{name} {}", event.cause().as_deref().unwrap_or("changed"));
        if self.banned.as_ref() == Some(&name) {
            event.report(Finding::fail("banned", "that name is banned"));
        }
        let annotated = object.annotation("say").map(|value| ("say".to_owned(), value));
        for (key, value) in object.field::<BTreeMap<String, String>>("/data")?.into_iter().flatten().chain(annotated) {
            let first = |selection: Selection| cache::list("services", selection).next().transpose();
            let found = match key.as_str() {
                "get" => cache::get("services", &Key::new(&namespace, &value))?,
                "getIfSynced" => match cache::get("services", &Key::new(&namespace, &value)) {
                    Err(Problem::Unavailable(_)) => {
                        event.report(Finding::warn(&key, format!("{value} is unread")));
                        continue;
                    }
                    found => found?,
                },
                "select" => first(Selection::all().namespace(&namespace).label_selector(&value))?,
                "port" => first(Selection::indexed("port", &value))?,
                "admit" => {
                    subscriptions::subscribe_filtered(&Subscription::new("v1", "Service").name("few").events([]))?;
                    subscriptions::admit("few", [&Key::new(&namespace, &value)])?;
                    continue;
                }
                "getAdmitted" => cache::get("few", &Key::new(&namespace, &value)).unwrap_or_default(),
                "getMany" => {
                    for number in 0..value.parse()? {
                        cache::get("services", &Key::new(&namespace, format!("s{number}")))?;
                    }
                    continue;
                }
                "say" => {
                    value.lines().try_for_each(|line| finding(line).map(|finding| event.report(finding)))?;
                    continue;
                }
                "sayMany" => {
                    (0..value.parse()?)
                        .for_each(|number: u32| event.report(Finding::fail("many", format!("{number:<2000}"))));
                    continue;
                }
                "ask" => {
                    let (method, url) = value.split_once(' ').unwrap_or_default();
                    // A careless policy: it passes the object unless the answer is a refusal.
                    if http::Request::new(method, &url.parse()?).send().is_ok_and(|answer| answer.status() == 403) {
                        event.report(Finding::fail("ask", "the scanner refuses it"));
                    }
                    continue;
                }
                "request" => {
                    let old = admission::old_object().map(|old| old.field::<String>("/data/request")).transpose()?;
                    event.report(Finding::warn("request", json!([admission::request()?, old]).to_string()));
                    continue;
                }
                "exists" => {
                    event.still_exists()?;
                    continue;
                }
                "write" => {
                    cluster::merge_patch(&object.target(), &json!({"data": {"written": "yes"}}))?;
                    continue;
                }
                "trouble" if value == "spin" => {
                    log::info("spinning");
                    kubehook_test_plugins::spin();
                    continue;
                }
                "trouble" if value == "grow" => loop {
                    std::hint::black_box(vec![1_u8; 1 << 20].leak());
                },
                "trouble" if value == "retry" => return Err(Error::retry("not now")),
                "trouble" => panic!("out of order"),
                _ => continue,
            };
            if found.is_none() {
                event.report(Finding::fail(&key, format!("no Service for {value}")));
            }
        }
        Ok(())
    }
}

kubehook_sdk::export!(Judge);
