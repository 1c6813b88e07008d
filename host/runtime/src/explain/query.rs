//! Finds the calls that a question is about.

use std::sync::Arc;

use kubehook_capabilities::Masker;
use kubehook_capabilities::transcript::Step;
use kubehook_cluster::nearest;

use super::calls::describe_calls;
use super::document::Explanation;
use super::name::ObjectName;
use super::standing::standing;
use super::test_file::test_file;
use crate::history::{Input, PastCall};
use crate::load::Version;
use crate::plugin::{Monitor, PluginHandle};

/// How many calls are shown, unless the question says.
pub const DEFAULT_CALLS: usize = 10;

/// A question about one object.
pub struct Query<'a> {
    /// The plugin's name.
    pub plugin: &'a str,
    /// The object, as `KIND/NAMESPACE/NAME` or `KIND/NAME`.
    pub object: &'a str,
    /// The most calls to show.
    pub calls: usize,
}

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    /// The question is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The host has no such plugin, or no call to make a test of.
    #[error("{0}")]
    NotFound(String),
}

impl Query<'_> {
    /// The object's recent calls, and where it stands now. `is_standby` says that the host does not lead.
    pub async fn explain(&self, monitor: &Monitor, is_standby: bool) -> Result<Explanation, ExplainError> {
        let name: ObjectName = self.object.parse().map_err(ExplainError::Invalid)?;
        let plugins = monitor.plugins();
        let plugin = self.find_plugin(&plugins)?;
        let version = plugin.version.borrow().clone();
        let kept = find_calls(plugin, version.as_deref(), &name);
        let now = standing(plugin, version.as_deref(), &name, &kept, is_standby).await;
        let shown = self.choose(&kept);
        let calls = masker(version.as_deref()).map(|masker| describe_calls(&kept, &shown, masker)).unwrap_or_default();
        let omitted_calls = kept.len() - calls.len();
        Ok(Explanation { plugin: self.plugin.to_owned(), object: self.object.to_owned(), now, calls, omitted_calls })
    }

    /// The text of a `*.test.yaml` that makes the object's recent calls again.
    pub async fn test(&self, monitor: &Monitor) -> Result<String, ExplainError> {
        let name: ObjectName = self.object.parse().map_err(ExplainError::Invalid)?;
        let plugins = monitor.plugins();
        let plugin = self.find_plugin(&plugins)?;
        let version = plugin.version.borrow().clone();
        let mut calls = find_calls(plugin, version.as_deref(), &name);
        let has_calls = !calls.is_empty();
        let is_whole = |call: &PastCall| call.was_called && !call.outcome.transcript().is_incomplete;
        calls.retain(|call| is_whole(call) && !matches!(call.input, Input::Request(_)));
        drop_repeated_retries(&mut calls);
        let calls: Vec<_> = self.choose(&calls).into_iter().cloned().collect();
        let Some(version) = version.filter(|_| !calls.is_empty()) else {
            let Self { plugin, object, .. } = self;
            let why = if has_calls { "none of its calls can be made again" } else { "no call is kept" };
            return Err(ExplainError::NotFound(format!(
                "cannot make a test of plugin `{plugin}` and {object}, since {why}\nto see why, ask without --test"
            )));
        };
        test_file(&plugin.name, self.object, &version, &calls).await.map_err(ExplainError::NotFound)
    }

    fn find_plugin<'p>(&self, plugins: &'p Arc<[PluginHandle]>) -> Result<&'p PluginHandle, ExplainError> {
        plugins.iter().find(|plugin| *plugin.name == *self.plugin).ok_or_else(|| {
            let names = || plugins.iter().map(|plugin| &*plugin.name);
            let hint = match nearest(self.plugin, names()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("it has [{}]", names().collect::<Vec<_>>().join(", ")),
            };
            ExplainError::NotFound(format!("the host has no plugin `{}`; {hint}", self.plugin))
        })
    }

    /// The last calls. The last failure or difference is among them, however many calls have followed it.
    fn choose<'c>(&self, kept: &'c [PastCall]) -> Vec<&'c PastCall> {
        let (earlier, last) = kept.split_at(kept.len().saturating_sub(self.calls));
        let is_notable = |call: &&PastCall| call.outcome.result.is_err() || call.has_differences();
        let mut chosen: Vec<_> = last.iter().collect();
        if let Some(notable) =
            earlier.iter().rfind(is_notable).filter(|_| chosen.len() > 1 && !chosen.iter().any(is_notable))
        {
            chosen[0] = notable;
        }
        chosen
    }
}

fn masker(version: Option<&Version>) -> Option<&Masker> {
    Some(&version?.recorder.as_ref()?.masker)
}

/// The calls for the object, and those that wrote it.
fn find_calls(plugin: &PluginHandle, version: Option<&Version>, name: &ObjectName) -> Vec<PastCall> {
    let Some(generation) = masker(version).map(Masker::generation) else { return Vec::new() };
    let is_written = |step: &Step| {
        step.write().is_some_and(|write| name.names_target(&write.kind, &write.key))
            || step.changes.iter().flat_map(|change| &change.after).any(|object| name.names(object))
    };
    plugin.history.find(|call| {
        let is_about_object = call.input.object().is_some_and(|object| name.names(object));
        // The values that an older call may hold can no longer be recognised.
        let can_be_masked = call.secrets_generation + 1 >= generation;
        can_be_masked && (is_about_object || call.outcome.transcript().steps.iter().any(is_written))
    })
}

/// Of attempts in a row that fail in the same way on the same version, keeps the first.
fn drop_repeated_retries(calls: &mut Vec<PastCall>) {
    calls.dedup_by(|later, first| {
        let objects = later.input.object().zip(first.input.object());
        later.outcome.result.is_err()
            && later.outcome.result == first.outcome.result
            && objects.is_some_and(|(later, first)| later.is_same_version(first))
    });
}
