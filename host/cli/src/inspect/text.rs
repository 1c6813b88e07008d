//! An inspection for a person: a block of labelled rows for each plugin.

use std::fmt::Display;

use bytesize::ByteSize;
use humantime::format_duration;
use kubehook_capabilities::grants::Grants;
use kubehook_cluster::text::printable;
use kubehook_informer::EventKind;
use kubehook_runtime::Waiver;

use super::document::{Admission, Details, Inbound, Inspection, Limits, Plugin, Source, Subscription};

pub fn render(inspection: &Inspection) -> String {
    let blocks: Vec<String> = inspection.plugins.iter().map(block).collect();
    blocks.join("\n\n") + "\n"
}

fn block(plugin: &Plugin) -> String {
    let mut lines = vec![plugin.name.clone(), row("module", &plugin.module)];
    lines.extend(plugin.details.iter().flat_map(detail_rows));
    lines.push(row("loads", if plugin.loads { "yes" } else { "no" }));
    if let Some(shadow) = &plugin.shadow {
        lines.push(row("shadow", shadow.module.as_deref().unwrap_or("does not load")));
    }
    printable(&lines.join("\n"))
}

fn detail_rows(details: &Details) -> Vec<String> {
    let mut lines = vec![row("version", &details.label)];
    lines.extend(rows_or_nothing("subscribes", details.subscriptions.iter().flat_map(subscription).collect()));
    lines.extend(rows_or_nothing("needs", grants(&details.needs)));
    lines.extend(rows_or_nothing("is granted", grants(&details.allow)));
    lines.extend(rows("is given", inputs(details)));
    lines.extend(details.service_account.as_ref().map(|account| row("acts as", account.user())));
    if let Some(Inbound { rate, max_body_bytes }) = details.inbound {
        lines.push(row("takes", format!("requests with its token: {rate}/s, of up to {}", ByteSize(max_body_bytes))));
    }
    if let Some(Admission { mode, failure_policy }) = details.admission {
        lines.push(row("admission", format!("mode {}, failurePolicy {failure_policy:?}", mode.as_str())));
    }
    lines.extend(rows("waives", details.waivers.iter().map(Waiver::scope).collect()));
    lines.extend(details.dry_run.then(|| row("dry run", "yes")));
    lines.extend(details.shard.map(|index| row("shards", format!("only number {index} runs it"))));
    lines.extend(details.namespace_local.then(|| row("shards", "split it by namespace")));
    if details.concurrency > 1 {
        lines.push(row("runs", format!("up to {} calls at once", details.concurrency)));
    }
    lines.push(row("limits", limits(&details.limits)));
    lines
}

/// A heading, and below it each key that is not at its default.
fn subscription(subscription: &Subscription) -> Vec<String> {
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let flag = |is_set: bool| is_set.then(|| "true".to_owned());
    let has_all_events = subscription.events.len() == EventKind::ALL.len();
    let keys = [
        ("namespaces", list(&subscription.namespaces)),
        ("excludeNamespaces", list(&subscription.exclude_namespaces)),
        ("namespaceSelector", subscription.namespace_selector.clone()),
        ("labelSelector", subscription.label_selector.clone()),
        ("fieldSelector", subscription.field_selector.clone()),
        ("resync", subscription.resync.map(|period| format_duration(period).to_string())),
        ("changes", list(&subscription.changes)),
        ("events", (!has_all_events).then(|| format!("[{}]", subscription.events.join(", ")))),
        ("keep", subscription.keep.as_deref().and_then(list)),
        ("metadataOnly", flag(subscription.metadata_only)),
        ("managedFields", flag(subscription.managed_fields)),
        ("optional", flag(subscription.optional)),
        ("indexes", list(&subscription.indexes)),
        ("finalizer", flag(subscription.finalizer)),
        ("reconcile", flag(subscription.reconcile)),
        (
            "operations",
            (!subscription.has_default_operations).then(|| format!("[{}]", subscription.operations.join(", "))),
        ),
        ("owns", list(&subscription.owns)),
    ];
    let heading = format!("{}: {} {}", subscription.name, subscription.api_version, subscription.kind);
    let details = keys.into_iter().filter_map(|(key, value)| Some(format!("  {key}: {}", value?)));
    std::iter::once(heading).chain(details).collect()
}

fn grants(grants: &Grants) -> Vec<String> {
    grants
        .kubernetes
        .iter()
        .map(ToString::to_string)
        .chain(grants.http.iter().map(|origin| format!("HTTP to {origin}")))
        .chain(grants.files.iter().map(|folder| format!("the folder {folder}")))
        .collect()
}

/// The sources of the plugin's live configuration.
fn inputs(details: &Details) -> Vec<String> {
    let maps = details.config_maps.iter().map(|map| {
        format!("ConfigMap {}/{}{}", map.namespace, map.name, if map.optional { ", if it exists" } else { "" })
    });
    let values = details.config_from.iter().map(|source| match source {
        Source::Env(name) => format!("the environment variable {name}"),
        Source::Secret { namespace, name, key } => format!("{key} in Secret {namespace}/{name}"),
    });
    maps.chain(values).collect()
}

fn limits(limits: &Limits) -> String {
    format!(
        "memory {}, timeout {}, queue {}, writes {}/s, checkpoint {}, records {}",
        ByteSize(limits.memory_bytes),
        format_duration(limits.timeout),
        limits.queue,
        limits.writes,
        ByteSize(limits.checkpoint_bytes),
        ByteSize(limits.records_bytes)
    )
}

fn row(label: &str, value: impl Display) -> String {
    format!("{label:<12}{value}")
}

/// One row for each value, with the label on the first.
fn rows(label: &str, values: Vec<String>) -> Vec<String> {
    values.iter().enumerate().map(|(index, value)| row(if index == 0 { label } else { "" }, value)).collect()
}

fn rows_or_nothing(label: &str, values: Vec<String>) -> Vec<String> {
    if values.is_empty() { vec![row(label, "nothing")] } else { rows(label, values) }
}
