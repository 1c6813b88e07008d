//! Does as it is told, and prints one line for each call, with the answer to each step.
//!
//! The steps of a call are in the object's annotation `on-HANDLER`, or else in `config`, under
//! `SUBSCRIPTION/HANDLER` or for a call with no object under `HANDLER`. In them, `$n` is a new number in each
//! call, and `$uid` the UID of its object. It goes past the SDK to the WIT, so that it can send what the SDK would not.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use kubehook_sdk::bindings::kubehook::plugin::{
    metrics, notations, objects, reads, schedule, state as raw_state, subresources, subscriptions, types, writes,
};
use kubehook_sdk::prelude::{
    Config, Error, Event, LiveConfigMap, Manifest, Object, Plugin, Problem, Result, Subscription, cluster, http, log,
    state,
};
use serde_json::{Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, OutgoingRequest, RequestOptions, Scheme};

type Answer = Result<Value, types::Problem>;

struct Puppet {
    config: Value,
    maps: BTreeMap<String, BTreeMap<String, String>>,
}

impl Puppet {
    fn act(&self, handler: &str, about: Option<(&Event, &Object)>, mut line: Value) -> Result<()> {
        let mut script = self.config[handler].to_string();
        if let Some((event, object)) = about {
            let configured = || self.config[format!("{}/{handler}", event.subscription())].to_string();
            script =
                object.annotation(&format!("on-{handler}")).unwrap_or_else(configured).replace("$uid", &object.uid());
            line = json!({
                "subscription": event.subscription(), "name": object.name(), "attempt": event.attempt(),
                "initial": event.is_initial(), "cause": event.cause(),
            });
        }
        let number = state::get::<u64>("n")?.unwrap_or(0) + 1;
        state::set("n", &number)?;
        let steps: Option<Vec<Value>> = serde_json::from_str(&script.replace("$n", &number.to_string()))?;

        let (mut answers, mut result) = (Vec::new(), Ok(()));
        for step in steps.iter().flatten() {
            let attempt = about.map_or(1, |(event, _)| u64::from(event.attempt()));
            match text(&step[0]) {
                "fail" if step[1].as_u64().is_none_or(|times| attempt <= times) => {
                    result = Err(Error::retry("not yet"))
                }
                "give-up" => result = Err(Error::permanent(format!("no use: {}", self.config["word"]))),
                "fail" => {}
                _ => answers.push(match self.step(step, about.map(|(_, object)| object)) {
                    Ok(value) => json!({ "ok": value }),
                    Err(problem) if problem.reason == "throttled" => return Err(Error::retry(problem.message)),
                    Err(problem) => json!({"error": problem.reason, "message": problem.message}),
                }),
            }
        }
        let time = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_secs();
        (line["call"], line["answers"], line["time"]) = (handler.into(), answers.into(), time.into());
        (line["maps"], line["word"]) = (json!(self.maps), self.config["word"].clone());
        // The host masks a value from `configFrom`, so a test can see that only in another form.
        line["loud"] = self.config["word"].to_string().to_uppercase().parse().unwrap_or_default();
        println!("{line}");
        result
    }

    fn step(&self, step: &Value, object: Option<&Object>) -> Answer {
        let (first, second) = (&step[1], &step[2]);
        let options = |index: usize| step.get(index).map_or_else(|| "{}".to_owned(), Value::to_string);
        let keys = || second.as_array().into_iter().flatten().map(|one| key(text(one))).collect::<Vec<_>>();
        let labels = || serde_json::from_value::<Vec<(String, String)>>(step[3].clone()).unwrap_or_default();
        let (name, number) = (text(first), second.as_f64().unwrap_or(f64::NAN));
        let word = text(&self.config["word"]);
        match text(&step[0]) {
            "create" => writes::create(&first.to_string()).map(whole),
            "apply" => writes::apply(&first.to_string(), &options(2)).map(whole),
            "merge" => writes::merge_patch(&target(name), &second.to_string(), &options(3)).map(whole),
            "patch" => writes::json_patch(&target(name), &second.to_string(), &options(3)).map(whole),
            "strategic" => writes::strategic_merge_patch(&target(name), &second.to_string(), &options(3)).map(whole),
            "status" => {
                let object = reads::cached(name, &key(text(second)))?.expect("the object is cached");
                writes::merge_status(&object, &step[3].to_string()).map(Value::from)
            }
            "get-part" => subresources::get(&target(name), text(second)).map(parsed),
            "create-part" => subresources::create(&target(name), text(second), &options(3), &options(4)).map(parsed),
            "update-part" => subresources::update(&target(name), text(second), &options(3), &options(4)).map(parsed),
            "log" => subresources::read_log(&key(name), &options(2)).map(|log| json!([log.text, log.truncated])),
            "review" => subresources::review(&first.to_string()).map(|review| parsed(review)["status"].take()),
            "selector" => {
                notations::selector_text(&first.to_string()).map(Value::from).map_err(|why| problem("invalid", why))
            }
            "swap" => {
                let [expected, value] = [second, &step[3]].map(|value| value.as_str().map(str::as_bytes));
                raw_state::compare_and_swap(name, expected, value)
                    .map(Value::from)
                    .map_err(|why| problem("invalid", why))
            }
            "sleep" => {
                std::thread::sleep(Duration::from_millis(first.as_u64().unwrap_or(0)));
                Ok(Value::Null)
            }
            "leak" => Ok(std::hint::black_box(vec![1_u8; first.as_u64().unwrap_or(0) as usize]).leak().len().into()),
            "delete" => writes::delete(&target(name), &options(2)).map(Value::from),
            "record" | "warn" => record(object.expect("an Event is about an object"), step),
            "cached" => reads::cached(name, &key(text(second))).map(|found| found.map(whole).into()),
            "live" => reads::live(&target(name)).map(|found| found.map(whole).into()),
            "cached-list" => list(|after| reads::cached_page(name, &options(2), after)),
            "cached-count" => count(|after| reads::cached_page(name, &options(2), after)),
            "live-list" => list(|after| reads::live_page(name, text(second), &options(3), after)),
            "live-page" => {
                reads::live_page(name, text(second), &options(3), step[4].as_str()).map(|page| page.next.into())
            }
            "kinds" => subscriptions::kinds().map(|kinds| {
                kinds
                    .iter()
                    .map(|kind| format!("{} {} {}", kind.api_version, kind.plural, kind.granted.join(",")))
                    .collect()
            }),
            "subscribe" => subscriptions::subscribe(&first.to_string(), second == "filtered").map(Value::from),
            "unsubscribe" => subscriptions::unsubscribe(name).map(Value::from),
            "admit" => subscriptions::admit(name, &keys()).map(Value::from),
            "dismiss" => subscriptions::dismiss(name, &keys()).map(Value::from),
            "resync" => schedule::resync(name, &key(text(second))).map(Value::from),
            "resync-selected" => schedule::resync_selected(name, &options(2)).map(Value::from),
            "every" => schedule::every(name, second.as_u64().unwrap_or(0)).map(Value::from),
            "cron" => schedule::cron(name, text(second), text(&step[3])).map(Value::from),
            "cancel" => schedule::cancel(name).map(Value::from),
            "count" => metrics::count(name, &labels(), number).map(Value::from),
            "gauge" => metrics::gauge(name, &labels(), number).map(Value::from),
            "post" => post(&name.replace("$word", word), &text(second).replace("$word", word), step[3].as_u64()),
            "dial" => dial(name, second.as_str().unwrap_or("/"), step[3].as_u64()),
            "read" => std::fs::read_to_string(name).map(Value::from).map_err(|error| problem("io", error)),
            "write" => std::fs::write(name, text(second)).map(Value::from).map_err(|error| problem("io", error)),
            "blab" => {
                log::warn(format!("the word is {word}"));
                eprintln!("on stderr too, it is {word}");
                Ok(Value::Null)
            }
            other => panic!("there is no step {other}, and the word is {word}"),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn problem(reason: &str, message: impl ToString) -> types::Problem {
    types::Problem { reason: reason.to_owned(), message: message.to_string() }
}

/// `NAMESPACE/NAME`, or `NAME`.
fn key(text: &str) -> types::Key {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    types::Key { namespace: namespace.map(str::to_owned), name: name.to_owned() }
}

/// `API_VERSION KIND KEY`.
fn target(text: &str) -> types::Target {
    let mut words = text.splitn(3, ' ').map(str::to_owned);
    let [api_version, kind, rest] = std::array::from_fn(|_| words.next().unwrap_or_default());
    types::Target { api_version, kind, key: key(&rest) }
}

fn whole(object: objects::Object) -> Value {
    parsed(object.json())
}

fn parsed(json: String) -> Value {
    serde_json::from_str(&json).expect("the host gives JSON")
}

fn each(
    fetch: impl Fn(Option<&str>) -> Result<reads::Page, types::Problem>,
    mut visit: impl FnMut((Option<String>, String)),
) -> Result<(), types::Problem> {
    let mut after = None;
    loop {
        let page = fetch(after.as_deref())?;
        page.objects.iter().for_each(|object| visit((object.namespace(), object.name())));
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}

/// The names on all pages.
fn list(fetch: impl Fn(Option<&str>) -> Result<reads::Page, types::Problem>) -> Answer {
    let mut names = Vec::new();
    each(fetch, |(_, name)| names.push(name)).map(|()| names.into())
}

/// How many objects there are, and how many of them sort after the one before.
fn count(fetch: impl Fn(Option<&str>) -> Result<reads::Page, types::Problem>) -> Answer {
    let (mut all, mut in_order, mut last) = (0, 0, None);
    let visited = each(fetch, |key| {
        all += 1;
        in_order += u32::from(last.replace(key.clone()) < Some(key));
    });
    visited.map(|()| json!([all, in_order]))
}

fn record(about: &Object, step: &Value) -> Answer {
    let (reason, message) = (text(&step[1]), text(&step[2]));
    let recorded = match step[0] == "warn" {
        true => cluster::record_warning(about, reason, message),
        false => cluster::record_event(about, reason, message),
    };
    recorded.map(Value::from).map_err(|refusal| match refusal {
        Problem::Forbidden(message) => problem("forbidden", message),
        Problem::Invalid(message) => problem("invalid", message),
        other => problem("other", other),
    })
}

fn post(url: &str, body: &str, timeout: Option<u64>) -> Answer {
    let sent = url.parse().and_then(|url| {
        let request = http::Request::post(&url).header("authorization", "Bearer hunter2").body(body);
        timeout.into_iter().map(Duration::from_millis).fold(request, http::Request::timeout).send()
    });
    match sent {
        Ok(response) => Ok(format!("{} {}", response.status(), String::from_utf8_lossy(response.body())).into()),
        Err(error @ http::HttpError::Denied { .. }) => Err(problem("denied", error)),
        Err(error @ http::HttpError::Timeout { .. }) => Err(problem("timeout", error)),
        Err(error) => Err(problem("failed", error)),
    }
}

/// Sends a request as another language's client might: to any authority, and with `request-options`.
fn dial(authority: &str, path: &str, milliseconds: Option<u64>) -> Answer {
    let options = RequestOptions::new();
    options.set_first_byte_timeout(milliseconds.map(|timeout| timeout * 1_000_000)).expect("the host takes timeouts");
    let request = OutgoingRequest::new(Fields::new());
    let addressed = request.set_scheme(Some(&Scheme::Http)).and(request.set_path_with_query(Some(path)));
    addressed.and(request.set_authority(Some(authority))).map_err(|()| problem("denied", "no authority"))?;
    let pending = outgoing_handler::handle(request, Some(options)).map_err(|code| problem("denied", code))?;
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).expect("it is ready");
    response.map(|response| response.status().into()).map_err(|code| match code {
        ErrorCode::HttpResponseTimeout => problem("timeout", code),
        _ => problem("denied", code),
    })
}

impl Plugin for Puppet {
    fn manifest() -> Manifest {
        Manifest::new("puppet").subscribe(Subscription::new("coordination.k8s.io/v1", "Lease").name("orders"))
    }

    fn new(config: Config) -> Result<Self> {
        let puppet = Self { config: config.parse()?, maps: BTreeMap::new() };
        puppet.act("init", None, json!({})).map(|()| puppet)
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("add", Some((event, object)), Value::Null)
    }

    fn on_update(&mut self, event: &Event, _: &Object, object: &Object) -> Result<()> {
        self.act("update", Some((event, object)), Value::Null)
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("resync", Some((event, object)), Value::Null)
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("delete", Some((event, object)), Value::Null)
    }

    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.act("finalize", Some((event, object)), Value::Null)
    }

    fn on_synced(&mut self) -> Result<()> {
        self.act("synced", None, json!({}))
    }

    fn on_timer(&mut self, name: &str) -> Result<()> {
        self.act("timer", None, json!({ "name": name }))
    }

    /// It takes in a change before it rejects it, as a careless plugin would.
    fn on_configure(&mut self, maps: &[LiveConfigMap]) -> Result<()> {
        self.maps = maps.iter().map(|map| (map.name.clone(), map.data.clone())).collect();
        if self.maps.values().flat_map(BTreeMap::values).any(|value| value == "bad") {
            return Err(Error::permanent("that value is bad"));
        }
        self.act("configure", None, json!({}))
    }
}

kubehook_sdk::export!(Puppet);
