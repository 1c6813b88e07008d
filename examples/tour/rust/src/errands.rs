//! One errand for each capability.

use std::time::Duration;

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

use crate::Tour;

const MINUTE: Duration = Duration::from_secs(60);

pub fn run(tour: &Tour, event: &Event, map: &Object) -> Result<()> {
    let note = map.annotation("note").unwrap_or_default();
    judge(event, map)?;
    match map.annotation("do").as_deref().unwrap_or_default() {
        "flake" if event.attempt() < 3 => Err(Error::retry(format!("not yet: {note}"))),
        "postpone" => postpone(&note),
        "subscriptions" => list_subscriptions(),
        "refuse" => Err(Error::permanent(format!("never: {note}"))),
        "crash" => panic!("boom: {note}"),
        "describe" => describe(map),
        "list" => list(map),
        "copy" => copy(map, &note),
        "edit" => edit(map, &note),
        "peek" => peek(map, &note),
        "trespass" => trespass(map),
        "post" => post(&tour.hook, &note),
        "post-elsewhere" => post(&"https://elsewhere.example.com/token".parse()?, &note),
        "later" => later(event, map),
        "follow" => follow(map),
        "dismiss" => Ok(subscriptions::dismiss("accounts", [&map.key()])?),
        "unfollow" => Ok(subscriptions::unsubscribe("accounts")?),
        "remember" => remember(&note),
        "swap" => swap(&note),
        "wrap" => wrap(map, &note),
        "measure" => measure(&note),
        "scale" => scale(&Target::new("apps/v1", "Deployment", map.key())),
        "retire" => retire(&Target::new("apps/v1", "Deployment", map.key())),
        "drain" => drain(&map.key()),
        "authorize" => authorize(&map.key()),
        "file" => Ok(std::fs::write("/out/copy.txt", std::fs::read_to_string("/in/text.txt")? + &note)?),
        _ => Ok(()),
    }
}

/// Fails a ConfigMap whose `needs` annotation names one that is missing.
pub fn judge(event: &Event, map: &Object) -> Result<()> {
    let Some(needed) = map.annotation("needs") else { return Ok(()) };
    event.report(match cache::get("maps", &Key::new(map.namespace().unwrap_or_default(), &needed))? {
        Some(found) => Finding::pass("needs", format!("{} is there", found.name())),
        None => Finding::fail("needs", format!("{needed} is missing"))
            .severity(Severity::High)
            .category("références")
            .field("/metadata/annotations/needs")
            .container("app")
            .image("web:1"),
    });
    Ok(())
}

fn describe(map: &Object) -> Result<()> {
    let line = json!({
        "apiVersion": map.api_version(),
        "kind": map.kind(),
        "plural": map.plural(),
        "namespace": map.namespace(),
        "uid": map.uid(),
        "resourceVersion": map.resource_version(),
        "team": map.label("team"),
        "labels": map.labels(),
        "annotations": map.annotations(),
        "matches": [map.matches("team in (a, b)")?, map.matches("!team")?],
        "data": map.field::<Value>("/data")?,
        "absent": map.field::<Value>("/no/such/field")?,
        "whole": map.parse::<Value>()?,
        "cluster": cluster::url(),
    });
    println!("{line}");
    Ok(())
}

fn list(map: &Object) -> Result<()> {
    fn names(objects: impl Iterator<Item = Result<Object, Problem>>) -> Result<Vec<String>> {
        objects.map(|object| Ok(object?.name())).collect()
    }
    let namespace = map.namespace().unwrap_or_default();
    let team = Selection::all().namespace(&namespace).label_selector("team=a").page_size(2);
    let line = json!({
        "indexed": names(cache::lookup("maps", "team", "b"))?,
        "cached": names(cache::list("maps", team.clone()))?,
        "live": names(cluster::list("v1", "ConfigMap", team))?,
        "itself": cluster::get(&map.target())?.map(|live| live.name()),
        "nobody": cluster::get(&Target::new("v1", "ConfigMap", Key::new(namespace, "nobody")))?.map(|live| live.name()),
    });
    println!("{line}");
    Ok(())
}

fn secret_for(map: &Object, note: &str) -> Value {
    let owners = [OwnerReference::to_controller(map)];
    let metadata = json!({ "namespace": map.namespace(), "name": map.name(), "ownerReferences": owners });
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": { "note": note } })
}

fn copy(map: &Object, note: &str) -> Result<()> {
    let secret = cluster::apply(&secret_for(map, note))?;
    cluster::record_event(map, "Copied", note)?;
    metrics::count("copies_total", &[("kind", &secret.kind())], 1.0)?;
    metrics::gauge("copy_ratio", &[], 0.5)?;
    log::warn(format!("copied {note}"));
    Ok(())
}

fn edit(map: &Object, note: &str) -> Result<()> {
    let created = cluster::create(&secret_for(map, note))?;
    let target = created.target();
    cluster::merge_patch(&target, &json!({ "metadata": { "annotations": { "note": note } } }))?;
    cluster::json_patch(&target, &json!([{ "op": "remove", "path": "/metadata/annotations/note" }]))?;
    match WriteOptions::if_unchanged(&created).delete(&target) {
        Err(Problem::Conflict(_)) => println!("conflict"),
        other => other?,
    }
    Ok(cluster::delete(&target)?)
}

/// Reads the part that the note names of a Secret that the tour may write and not get. Then it deletes the Secret.
fn peek(map: &Object, part: &str) -> Result<()> {
    let secret = cluster::apply(&secret_for(map, part))?;
    let lacks = [secret.lacks("/metadata/uid")?, secret.lacks("/data")?];
    let known: Value = serde_json::from_str(&secret.json())?;
    println!("{}", json!({ "partial": secret.is_partial(), "lacks": lacks, "known": known }));
    let value = match part {
        "label" => json!(secret.label("example.com/team")),
        "labels" => json!(secret.labels()),
        "annotation" => json!(secret.annotation("note")),
        "annotations" => json!(secret.annotations()),
        "matches" => json!(secret.matches("!team")?),
        "terminating" => json!(secret.is_terminating()),
        "whole" => secret.parse()?,
        pointer => json!(secret.field::<Value>(pointer)?),
    };
    cluster::delete(&secret.target())?;
    println!("{}", json!({ "peeked": value }));
    Ok(())
}

/// The first refusal is caught. The second is not, and fails the call for good.
fn trespass(map: &Object) -> Result<()> {
    match cluster::delete(&map.target()) {
        Err(Problem::Forbidden(_)) => println!("forbidden"),
        other => other?,
    }
    cache::get("no-such-subscription", &map.key())?;
    Ok(())
}

fn post(url: &http::Url, note: &str) -> Result<()> {
    let request = http::Request::post(url).header("x-from", "tour").json(&json!({ "note": note }))?;
    let response = request.send()?.error_for_status()?;
    let body: Value = response.json()?;
    println!("{}", json!({ "status": response.status(), "id": response.header("x-id"), "body": body }));
    Ok(())
}

fn later(event: &Event, map: &Object) -> Result<()> {
    let namespace = map.namespace().unwrap_or_default();
    schedule::resync("maps", &Key::new(namespace, "first"))?;
    schedule::resync_selected("maps", Selection::all().label_selector("team=b"))?;
    event.requeue_after(MINUTE);
    schedule::every("soon", 2 * MINUTE)?;
    Ok(schedule::cron("nightly", "0 3 * * *", "Europe/Paris")?)
}

/// Follows the ServiceAccount that has the ConfigMap's name.
fn follow(map: &Object) -> Result<()> {
    for kind in subscriptions::kinds()?.iter().filter(|kind| kind.granted.contains(&Verb::Watch)) {
        println!("{}", json!({ "following": kind.plural, "namespaced": kind.namespaced }));
        subscriptions::subscribe_filtered(&Subscription::new(&kind.api_version, &kind.kind).name("accounts"))?;
    }
    Ok(subscriptions::admit("accounts", [&map.key()])?)
}

fn postpone(seconds: &str) -> Result<()> {
    schedule::retry_after(Duration::from_secs(seconds.parse()?));
    Err(Error::retry("postponed"))
}

fn list_subscriptions() -> Result<()> {
    for own in subscriptions::current() {
        let line = json!({
            "name": own.name,
            "apiVersion": own.api_version,
            "kind": own.kind,
            "plural": own.plural,
            "namespaced": own.namespaced,
            "finalizer": own.finalizer,
            "dynamic": own.dynamic,
            "coverage": [
                coverage::may_watch(&own.api_version, &own.kind),
                coverage::covers(&own.name, &Key::new("shop", "web")),
                coverage::delivers_adds(&own.name),
            ],
        });
        println!("{line}");
    }
    Ok(())
}

fn remember(note: &str) -> Result<()> {
    state::set(&format!("note/{note}"), note)?;
    state::set("note/gone", "")?;
    state::delete("note/gone");
    let kept = state::get::<String>(&format!("note/{note}"))?;
    println!("{}", json!({ "keys": state::keys("note/"), "kept": kept }));
    Ok(())
}

fn swap(note: &str) -> Result<()> {
    let swapped = [
        state::compare_and_swap("lock", None, Some(note))?,
        state::compare_and_swap("lock", Some("wrong"), None)?,
        state::compare_and_swap("lock", Some(note), None)?,
    ];
    println!("{}", json!({ "swapped": swapped, "keys": state::keys("lock") }));
    Ok(())
}

/// Wraps the problem `invalid` once for each word. `context` says nothing about retrying.
fn wrap(map: &Object, words: &str) -> Result<()> {
    let Err(problem) = cache::get("no-such-subscription", &map.key()) else { return Ok(()) };
    let mut error = anyhow::Error::new(problem);
    for word in words.split(' ') {
        error = match word {
            "retry" => error.context(Error::retry("worth another try")),
            "permanent" => error.context(Error::permanent("not worth another try")),
            _ => error.context("cannot look it up"),
        };
    }
    Err(error)?
}

fn measure(quantity: &str) -> Result<()> {
    println!("{}", json!({ "quantity": notations::parse_quantity(quantity)? }));
    Ok(())
}

fn scale(deployment: &Target) -> Result<()> {
    let pod_spec = json!({ "containers": [{ "name": "app", "image": "web:2" }] });
    cluster::strategic_merge_patch(deployment, &json!({ "spec": { "template": { "spec": pod_spec } } }))?;
    subresources::scale(deployment, 3)?;
    WriteOptions::new().subresource("scale").merge_patch(deployment, &json!({ "spec": { "replicas": 4 } }))?;
    let scale: Value = subresources::get(deployment, "scale")?;
    println!("{}", json!({ "replicas": scale["spec"]["replicas"] }));
    Ok(())
}

fn retire(deployment: &Target) -> Result<()> {
    Ok(WriteOptions::new().foreground().grace_period(Duration::from_secs(7)).delete(deployment)?)
}

fn drain(pod: &Key) -> Result<()> {
    let log = subresources::read_log(pod, &subresources::LogOptions::new().container("app").tail_lines(10))?;
    println!("{}", json!({ "log": log.text, "truncated": log.truncated }));
    Ok(subresources::evict(pod)?)
}

/// Gets two tokens for a ServiceAccount, asks what its name may do, and approves the certificate request of that name.
fn authorize(account: &Key) -> Result<()> {
    let token = subresources::token(account, &json!({}))?;
    let target = Target::new("v1", "ServiceAccount", account.clone());
    let created: Value = subresources::create(&target, "token", &json!({ "spec": { "audiences": ["tour"] } }))?;
    let review: Value = subresources::review(&json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": { "user": account.name, "resourceAttributes": { "verb": "get", "resource": "pods" } },
    }))?;
    let csr = Target::new("certificates.k8s.io/v1", "CertificateSigningRequest", Key::cluster_scoped(&account.name));
    let approved = json!({
        "apiVersion": csr.api_version,
        "kind": csr.kind,
        "metadata": { "name": csr.key.name },
        "status": { "conditions": [{ "type": "Approved", "status": "True" }] },
    });
    subresources::update::<Value>(&csr, "approval", &approved)?;
    let allowed = &review["status"]["allowed"];
    println!("{}", json!({ "hasToken": !token.is_empty(), "created": created["kind"], "allowed": allowed }));
    Ok(())
}
