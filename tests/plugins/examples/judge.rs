//! A policy that reports what each ConfigMap's data says, and fails it where a lookup of a Service finds none.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;

struct Judge;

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

    fn new(_: Config) -> Result<Self> {
        Ok(Self)
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name());
        println!("{name} {}", event.cause().as_deref().unwrap_or("changed"));
        let annotated = object.annotation("say").map(|value| ("say".to_owned(), value));
        for (key, value) in object.field::<BTreeMap<String, String>>("/data")?.into_iter().flatten().chain(annotated) {
            let first = |selection: Selection| cache::list("services", selection).next().transpose();
            let found = match key.as_str() {
                "get" => cache::get("services", &Key::new(&namespace, &value))?,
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
