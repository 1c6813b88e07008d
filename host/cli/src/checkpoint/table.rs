//! A checkpoint for a person: a line on the whole, a table of plugins, and one of their subscriptions.

use bytesize::ByteSize;
use kubehook_cluster::text::one_line;
use kubehook_runtime::checkpoint::{CheckpointSummary, PluginSummary, SubscriptionSummary};

use crate::table::{NONE, table};

pub fn render(summary: &CheckpointSummary) -> String {
    let CheckpointSummary { location, format, saved_at, bytes, plugins, .. } = summary;
    let saved = saved_at.as_ref().map_or_else(|| "never saved".to_owned(), |time| format!("saved at {time}"));
    let title = one_line(&format!("checkpoint in {location}: format {format}, {}, {saved}", ByteSize(*bytes as u64)));

    let plugin_rows = plugins.iter().map(|plugin| (plugin_row(plugin), unused_note(plugin.unused_since.as_deref())));
    let subscription_rows = plugins.iter().flat_map(|plugin| {
        let row =
            |saved: &SubscriptionSummary| (subscription_row(plugin, saved), unused_note(saved.unused_since.as_deref()));
        plugin.subscriptions.iter().map(row)
    });
    let heading = ["SUBSCRIPTION", "KIND", "POSITION", "OBJECTS", "UNFINISHED", "UNCOVERED", "IDENTITY-ONLY"];
    let plugins = table(["PLUGIN", "SHARD", "SIZE", "STATE-KEYS"], plugin_rows);
    format!("{title}\n{plugins}{}", table(heading, subscription_rows))
}

fn plugin_row(plugin: &PluginSummary) -> [String; 4] {
    [
        plugin.name.clone(),
        plugin.shard.as_deref().unwrap_or(NONE).to_owned(),
        ByteSize(plugin.bytes as u64).to_string(),
        plugin.state_keys.to_string(),
    ]
}

fn subscription_row(plugin: &PluginSummary, subscription: &SubscriptionSummary) -> [String; 7] {
    [
        format!("{}/{}", plugin.name, subscription.name),
        subscription.kind.clone(),
        subscription.position.as_deref().unwrap_or(NONE).to_owned(),
        subscription.objects.to_string(),
        subscription.unfinished.to_string(),
        subscription.uncovered.to_string(),
        subscription.identity_only.to_string(),
    ]
}

fn unused_note(since: Option<&str>) -> Vec<String> {
    Vec::from_iter(since.map(|since| format!("unused since {since}, and dropped a day after that")))
}
