//! A host's status for a person: a line on the host, a table of plugins with their problems, and one of informers.

use bytesize::ByteSize;
use kubehook_cluster::text::{one_line, printable, shortened};
use kubehook_ops::Status;
use kubehook_ops::status::{Checkpoint, Informer, Lease, LeftFinalizer, Plugin, PluginCheckpoint};

use super::{admission, shadow};
use crate::table::{NONE, table};

pub fn render(status: &Status) -> String {
    let heading = ["PLUGIN", "STATE", "VERSION", "DIGEST", "QUEUE", "CALLS", "FAILURES", "FAILING", "MEMORY"];
    let plugins = table(heading, status.plugins.iter().map(|plugin| (plugin_row(plugin), plugin_notes(plugin))));
    let heading = ["INFORMER", "STATE", "OBJECTS", "SIZE", "RELISTS", "CONTACT"];
    let rows = status.informers.iter().map(|informer| (informer_row(informer), Vec::from_iter(informer.error.clone())));
    let checkpoint = status.checkpoint.as_ref().map(checkpoint_lines).unwrap_or_default();
    let admission = status.admission.as_ref().map(admission::host_lines).unwrap_or_default();
    let left: String = status.left_finalizers.iter().map(left_finalizer_lines).collect();
    let authentication = status
        .authentication_error
        .as_ref()
        .map(|error| format!("cannot authenticate: {}\n", printable(error)))
        .unwrap_or_default();
    format!("{}\n{authentication}{checkpoint}{admission}{left}{plugins}{}", summary(status), table(heading, rows))
}

fn left_finalizer_lines(LeftFinalizer { plugin, subscription, count, objects, .. }: &LeftFinalizer) -> String {
    let label = format!("plugin `{plugin}` no longer finalizes `{subscription}`, and its finalizer is still on");
    let objects = object_list(&label, objects.iter().map(|object| object.key.clone()).collect(), *count);
    let advice = format!("to take it off, run: kubehook release {plugin} --subscription {subscription}");
    format!("{}\n  {}\n", one_line(&objects.unwrap_or_default()), one_line(&advice))
}

fn checkpoint_lines(checkpoint: &Checkpoint) -> String {
    let Checkpoint { location, state, bytes, age_seconds, errors, .. } = checkpoint;
    let is_open = state != "standby" && state != "loading";
    let parts = [
        Some(state.clone()),
        is_open.then(|| ByteSize(*bytes as u64).to_string()),
        (*age_seconds >= 1.0).then(|| format!("{age_seconds:.0}s behind")),
        (*errors > 0).then(|| format!("errors: {errors}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    let error = checkpoint.error.iter().flat_map(|error| error.lines()).map(|line| format!("  {}\n", printable(line)));
    one_line(&format!("checkpoint in {location}: {}", parts.join(", "))) + "\n" + &error.collect::<String>()
}

fn summary(status: &Status) -> String {
    let role = status.lease.as_ref().map(|Lease { name, leader, holder, error, .. }| match (leader, error, holder) {
        (true, None, _) => format!("leader on the Lease {name}"),
        (true, Some(error), _) => format!("leader, but cannot renew the Lease {name}: {error}"),
        (false, Some(error), _) => format!("standby, and cannot use the Lease {name}: {error}"),
        (false, None, holder) => {
            format!("standby: the Lease {name} is held by {}", holder.as_deref().unwrap_or("nobody"))
        }
    });
    let ready = match (status.ready, status.healthy) {
        (false, _) => "not ready",
        (true, Some(false)) => "ready but unhealthy",
        (true, _) => "ready",
    };
    let parts = [
        Some(format!("kubehook {}", status.version)),
        Some(ready.to_owned()),
        status.shard.as_ref().map(|shard| format!("shard {shard}")),
        role,
    ];
    one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn plugin_row(plugin: &Plugin) -> [String; 9] {
    let digest = plugin.digest.as_deref().map(|digest| format!("{:.12}", digest.trim_start_matches("sha256:")));
    [
        plugin.name.clone(),
        plugin.state.clone(),
        shortened(plugin.version.as_deref().unwrap_or(NONE), 40),
        digest.unwrap_or_else(|| NONE.to_owned()),
        plugin.queue.to_string(),
        plugin.calls.to_string(),
        plugin.failures.to_string(),
        plugin.failing.to_string(),
        ByteSize(plugin.memory_bytes).to_string(),
    ]
}

fn plugin_notes(plugin: &Plugin) -> Vec<String> {
    let reason = plugin.reason.clone();
    let failing = plugin.failing_objects.iter().map(|object| format!("{} ({}x)", object.key, object.attempts));
    let failing = object_list("failing", failing.collect(), plugin.failing);
    let given_up = plugin.given_up_objects.iter().map(|object| object.key.clone());
    let given_up = object_list("given up", given_up.collect(), plugin.given_up);
    let last_error = plugin.last_error.as_ref().filter(|error| Some(&error.message) != reason.as_ref());
    let last_error = last_error.map(|error| format!("last error, at {}: {}", error.time, error.message));
    let unhandled = plugin.unhandled_objects.iter().map(|object| object.key.clone());
    let unhandled = object_list("finalizer on objects that it does not handle", unhandled.collect(), plugin.unhandled);
    let counted = |label: &str, count: fn(&PluginCheckpoint) -> u64| {
        plugin.checkpoint.as_ref().map(count).filter(|count| *count > 0).map(|count| format!("{label}: {count}"))
    };
    let gaps = counted("gaps in the history that it went on from", |share| share.history_gaps);
    let expired = counted("objects forgotten after a day outside its subscriptions", |share| share.expired_records);
    let concurrency = plugin.concurrency.filter(|limit| *limit > 1 && plugin.running + plugin.instances > 1);
    let concurrency = concurrency
        .map(|limit| format!("calls running: {} of {limit}, instances: {}", plugin.running, plugin.instances));
    let waivers = plugin.unused_waivers.iter().map(|scope| format!("a waiver covers no finding: {scope}"));
    let notes = [reason, concurrency, failing, given_up, unhandled, gaps, expired, last_error];
    let reviews = plugin.admission.iter().flat_map(admission::plugin_notes);
    let shadow = plugin.shadow.iter().flat_map(shadow::notes);
    notes.into_iter().flatten().chain(reviews).chain(shadow).chain(waivers).collect()
}

/// A note that names the first of `total` objects and counts the others, or `None` if there are no objects.
fn object_list(label: &str, mut named: Vec<String>, total: usize) -> Option<String> {
    if total > named.len() {
        named.push(format!("and {} more", total - named.len()));
    }
    (!named.is_empty()).then(|| format!("{label}: {}", named.join(", ")))
}

fn informer_row(informer: &Informer) -> [String; 6] {
    let state = match (&informer.error, informer.synced) {
        (Some(_), _) => "failing",
        (None, true) => "watching",
        (None, false) => "listing",
    };
    [
        informer.query.clone(),
        state.to_owned(),
        informer.objects.to_string(),
        ByteSize(informer.bytes as u64).to_string(),
        informer.relists.to_string(),
        informer.seconds_since_contact.map_or_else(|| NONE.to_owned(), |seconds| format!("{seconds:.0}s ago")),
    ]
}
