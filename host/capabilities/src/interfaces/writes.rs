//! The `writes` interface: parses each write, and passes it to `writing`.

use kubehook_cluster::{Action, Kind, MAX_OBJECT_BYTES, Object, ObjectKey};
use serde_json::Value;
use wasmtime::component::Resource;

use crate::bindings::kubehook::plugin::{types, writes};
use crate::host_state::{HostResult, HostState};
use crate::problem::{self, Problem};
use crate::recent_events::EventContent;
use crate::writing::{WriteOptions, WriteRequest};

impl writes::Host for HostState {
    async fn create(&mut self, json: String) -> HostResult<Resource<Object>> {
        self.reply_with_written(manifest_request(&json, "{}", |body, _| Action::Create(body))).await
    }

    async fn apply(&mut self, json: String, options: String) -> HostResult<Resource<Object>> {
        let apply = |body, options: &WriteOptions| Action::Apply { body, force: options.force.unwrap_or(true) };
        self.reply_with_written(manifest_request(&json, &options, apply)).await
    }

    async fn merge_patch(
        &mut self,
        target: types::Target,
        json: String,
        options: String,
    ) -> HostResult<Resource<Object>> {
        self.reply_with_written(targeted_request(&target, &options, |_| Ok(Action::Merge(body(&json)?)))).await
    }

    async fn json_patch(
        &mut self,
        target: types::Target,
        json: String,
        options: String,
    ) -> HostResult<Resource<Object>> {
        let patch = |_: &WriteOptions| match body(&json)? {
            Value::Array(operations) => Ok(Action::JsonPatch(operations)),
            _ => Err(Problem::invalid("a JSON patch is an array of operations")),
        };
        self.reply_with_written(targeted_request(&target, &options, patch)).await
    }

    async fn strategic_merge_patch(
        &mut self,
        target: types::Target,
        json: String,
        options: String,
    ) -> HostResult<Resource<Object>> {
        self.reply_with_written(targeted_request(&target, &options, |_| Ok(Action::Strategic(body(&json)?)))).await
    }

    async fn merge_status(&mut self, of: Resource<Object>, json: String) -> HostResult<bool> {
        let object = self.handles.get(&of)?.clone();
        let has_changed = async { self.record_status(&object, &body(&json)?).await }.await;
        self.reply(has_changed)
    }

    async fn delete(&mut self, target: types::Target, options: String) -> HostResult<()> {
        let request = targeted_request(&target, &options, |options| options.for_delete().map(Action::Delete));
        let deleted = async { self.record_write(request?).await.map(drop) }.await;
        self.reply(deleted)
    }

    async fn record_event(
        &mut self,
        about: Resource<Object>,
        warning: bool,
        reason: String,
        message: String,
    ) -> HostResult<()> {
        let about = self.handles.get(&about)?.clone();
        let content = EventContent::new(&about, warning, reason, &self.context.logger.masked(&message));
        let recorded = self.record_event_write(&about, content).await;
        self.reply(recorded)
    }
}

impl HostState {
    async fn reply_with_written(&mut self, request: Result<WriteRequest, Problem>) -> HostResult<Resource<Object>> {
        let written =
            async { self.record_write(request?).await?.ok_or_else(|| Problem::unavailable("no object came back")) }
                .await;
        Ok(match self.reply(written)? {
            Ok(object) => Ok(self.handles.push(object)?),
            Err(problem) => Err(problem),
        })
    }
}

pub(super) fn body(json: &str) -> Result<Value, Problem> {
    if json.len() > MAX_OBJECT_BYTES {
        return Err(Problem::invalid(format!("a write cannot be larger than {} MiB", MAX_OBJECT_BYTES >> 20)));
    }
    problem::parse("JSON", json)
}

/// Parses a patch or a delete, whose target is a separate argument.
pub(super) fn targeted_request(
    target: &types::Target,
    options: &str,
    action: impl FnOnce(&WriteOptions) -> Result<Action, Problem>,
) -> Result<WriteRequest, Problem> {
    let (kind, key) = problem::target(target)?;
    let options = problem::parse("options", options)?;
    Ok(WriteRequest { kind, key, action: action(&options)?, options })
}

/// Parses a create or an apply, whose body names its target.
fn manifest_request(
    json: &str,
    options: &str,
    action: impl FnOnce(Value, &WriteOptions) -> Action,
) -> Result<WriteRequest, Problem> {
    let body = body(json)?;
    let options = problem::parse("options", options)?;
    let (kind, key) = identify(&body)?;
    let action = action(body, &options);
    if key.name().is_empty() && !matches!(action, Action::Create(_)) {
        return Err(Problem::invalid("an apply needs metadata.name"));
    }
    Ok(WriteRequest { kind, key, action, options })
}

fn identify(body: &Value) -> Result<(Kind, ObjectKey), Problem> {
    let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
    let kind = problem::kind(text("/apiVersion").unwrap_or_default(), text("/kind").unwrap_or_default())?;
    let namespace = text("/metadata/namespace");
    let name = text("/metadata/name");
    let stem =
        name.or(text("/metadata/generateName")).ok_or_else(|| Problem::invalid("the object has no metadata.name"))?;
    namespace.into_iter().chain([stem]).try_for_each(problem::check_name)?;
    Ok((kind, ObjectKey::new(namespace, name.unwrap_or_default())))
}
