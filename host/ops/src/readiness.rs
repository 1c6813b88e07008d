//! When a plugin keeps its host from being ready.

use kubehook_runtime::{LoadState, PluginStatus};

/// A stale plugin counts as ready, since its old version keeps working.
pub fn plugin_not_ready_reason(plugin: &PluginStatus) -> Option<String> {
    let reason = match (&plugin.pause, &plugin.load) {
        (Some(why), _) => why.clone(),
        (None, _) if plugin.digest.is_some() => return None,
        (None, LoadState::Running | LoadState::Elsewhere(_)) => return None,
        (None, LoadState::Loading(step)) => step.to_string(),
        (None, LoadState::Waiting(why) | LoadState::Failed(why)) => why.clone(),
    };
    Some(format!("plugin `{}`: {}", plugin.name, reason.lines().next().unwrap_or_default()))
}
