//! `kubehook inspect`.

use std::fmt::Display;

use anyhow::Result;
use bytesize::ByteSize;
use futures::future::join_all;
use humantime::format_duration;
use kubehook_capabilities::grants::Grants;
use kubehook_cluster::text::printable;
use kubehook_informer::EventKind;
use kubehook_runtime::{
    Limits, LoadError, Loader, PluginFiles, PreparedPlugin, Settings, SubscriptionSpec, ValueSource, Waiver,
};

use crate::exit::Exit;
use crate::logging::print_error;
use crate::plugins::PluginArgs;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,
}

pub async fn inspect(args: Args) -> Result<Exit> {
    let (plugins, loader) = args.plugins.offline(args.plugins.runtime_options())?;
    let inspections = join_all(plugins.iter().map(|files| inspect_plugin(&loader, files))).await;

    let blocks: Vec<String> = inspections.iter().map(|inspection| printable(&inspection.lines.join("\n"))).collect();
    stdout::print(&(blocks.join("\n\n") + "\n"))?;
    let mut exit = Exit::Success;
    for (files, inspection) in plugins.iter().zip(inspections) {
        if let Some(error) = inspection.load_error {
            print_error(format!("plugin `{}` would not load: {error}", files.name));
            exit = Exit::Error;
        }
        if let Some(error) = inspection.shadow_error {
            print_error(format!("the shadow of plugin `{}` would not load: {error}", files.name));
            exit = Exit::Error;
        }
    }
    Ok(exit)
}

/// What `inspect` found out about one plugin.
struct Inspection {
    lines: Vec<String>,
    load_error: Option<LoadError>,
    shadow_error: Option<LoadError>,
}

async fn inspect_plugin(loader: &Loader, files: &PluginFiles) -> Inspection {
    let mut lines = vec![files.name.to_string(), row("module", files.module_path.display())];
    let load = async {
        let prepared = loader.inspect(files).await?;
        lines.extend(describe(&prepared));
        prepared.check_grants(files)?;
        prepared.try_init().await
    };
    let load_error = load.await.err();
    lines.push(row("loads", if load_error.is_none() { "yes" } else { "no" }));
    let mut shadow_error = None;
    if let Some(shadow) = &files.shadow {
        let loaded = inspect_shadow(loader, shadow).await;
        lines.push(row("shadow", loaded.as_deref().unwrap_or("does not load")));
        shadow_error = loaded.err();
    }
    Inspection { lines, load_error, shadow_error }
}

/// The label of a shadow that would load.
async fn inspect_shadow(loader: &Loader, files: &PluginFiles) -> Result<String, LoadError> {
    let prepared = loader.inspect(files).await?;
    prepared.check_grants(files)?;
    prepared.try_init().await.map(|()| prepared.label())
}

fn describe(prepared: &PreparedPlugin) -> Vec<String> {
    let Limits { memory, timeout, queue, writes, checkpoint, records, .. } = prepared.settings.limits;
    let mut lines = vec![row("version", prepared.label())];
    lines.extend(rows("subscribes", prepared.subscriptions.iter().flat_map(subscription).collect()));
    lines.extend(rows("needs", grants(&prepared.needs())));
    lines.extend(rows("is granted", grants(&prepared.settings.allow)));
    lines.extend(optional_rows(&prepared.settings));
    lines.extend(prepared.settings.shard.map(|index| row("shards", format!("only number {index} runs it"))));
    lines.extend(
        prepared.settings.is_namespace_local(&prepared.manifest).then(|| row("shards", "split it by namespace")),
    );
    let concurrency = prepared.concurrency();
    lines.extend((concurrency > 1).then(|| row("runs", format!("up to {concurrency} calls at once"))));
    lines.push(row(
        "limits",
        format!(
            "memory {}, timeout {}, queue {queue}, writes {writes}/s, checkpoint {}, records {}",
            ByteSize(memory),
            format_duration(timeout),
            ByteSize(checkpoint),
            ByteSize(records)
        ),
    ));
    lines
}

/// The rows that most plugins do not have.
fn optional_rows(settings: &Settings) -> impl Iterator<Item = String> {
    let maps = settings.config_maps.iter().map(|map| {
        format!("ConfigMap {}{}", map.name.within(&map.namespace), if map.optional { ", if it exists" } else { "" })
    });
    let values = settings.config_from.values().map(|source| match source {
        ValueSource::Env(name) => format!("the environment variable {name}"),
        ValueSource::Secret { namespace, name, key } => format!("{key} in Secret {}", name.within(namespace)),
    });
    let inputs = Some(maps.chain(values).collect::<Vec<_>>()).filter(|inputs| !inputs.is_empty());
    let inputs = inputs.into_iter().flat_map(|inputs| rows("is given", inputs));
    let account = settings.service_account.as_ref().map(|account| row("acts as", account.user()));
    let inbound = settings.inbound.as_ref().map(|inbound| {
        row("takes", format!("requests with its token: {}/s, of up to {}", inbound.rate, ByteSize(inbound.max_body)))
    });
    let waivers: Vec<String> = settings.waivers.iter().map(Waiver::scope).collect();
    let waivers = if waivers.is_empty() { waivers } else { rows("waives", waivers) };
    let admission = settings.admission.map(|admission| {
        row("admission", format!("mode {}, failurePolicy {:?}", admission.mode.as_str(), admission.failure_policy))
    });
    inputs
        .chain(account)
        .chain(inbound)
        .chain(admission)
        .chain(waivers)
        .chain(settings.dry_run.then(|| row("dry run", "yes")))
}

/// A heading, and below it each key that is not at its default.
fn subscription(spec: &SubscriptionSpec) -> Vec<String> {
    let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
    let all_events = spec.events.len() == EventKind::ALL.len();
    let keys = [
        ("namespaces", unless_empty(list(&spec.namespaces))),
        ("excludeNamespaces", unless_empty(list(&spec.exclude_namespaces))),
        ("namespaceSelector", unless_empty(spec.namespace_labels.to_string())),
        ("labelSelector", unless_empty(spec.labels.to_string())),
        ("fieldSelector", unless_empty(spec.fields.to_string())),
        ("resync", spec.resync.map(|period| format_duration(period).to_string())),
        ("changes", unless_empty(list(&spec.changes))),
        ("events", (!all_events).then(|| format!("[{}]", list(spec.events.iter().map(|kind| kind.as_str()))))),
        ("keep", spec.projection.keep.as_ref().map(list).and_then(unless_empty)),
        ("metadataOnly", spec.projection.is_metadata_only().then(|| "true".to_owned())),
        ("managedFields", spec.projection.managed_fields.then(|| "true".to_owned())),
        ("optional", spec.optional.then(|| "true".to_owned())),
        ("indexes", unless_empty(list(spec.indexes.keys()))),
        ("finalizer", spec.finalizer.then(|| "true".to_owned())),
        ("reconcile", spec.reconcile.then(|| "true".to_owned())),
        ("operations", (!spec.has_default_operations()).then(|| format!("[{}]", list(&spec.operations)))),
        ("owns", unless_empty(list(spec.owns.iter().map(|owned| &owned.name)))),
    ];
    let details = keys.into_iter().filter_map(|(key, value)| Some(format!("  {key}: {}", value?)));
    std::iter::once(format!("{}: {}", spec.name, spec.kind)).chain(details).collect()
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

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn row(label: &str, value: impl Display) -> String {
    format!("{label:<12}{value}")
}

fn rows(label: &str, values: Vec<String>) -> Vec<String> {
    if values.is_empty() {
        return vec![row(label, "nothing")];
    }
    values.iter().enumerate().map(|(index, value)| row(if index == 0 { label } else { "" }, value)).collect()
}
