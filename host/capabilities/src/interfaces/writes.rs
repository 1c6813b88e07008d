use kubehook_cluster::{Action, Kind, MAX_OBJECT_BYTES, Object, ObjectKey};
use serde_json::Value;
use wasmtime::component::Resource;

use super::{Answer, Host};
use crate::bindings::kubehook::plugin::{types, writes};
use crate::problem::{self, Problem};
use crate::writing::{Note, Options, Request};

impl writes::Host for Host {
    async fn create(&mut self, json: String) -> Answer<Resource<Object>> {
        self.hand_written(whole(&json, "{}", |body, _| Action::Create(body))).await
    }

    async fn apply(&mut self, json: String, options: String) -> Answer<Resource<Object>> {
        let apply = |body, options: &Options| Action::Apply { body, force: options.force.unwrap_or(true) };
        self.hand_written(whole(&json, &options, apply)).await
    }

    async fn merge_patch(&mut self, target: types::Target, json: String, options: String) -> Answer<Resource<Object>> {
        self.hand_written(aimed(&target, &options, |_| Ok(Action::Merge(body(&json)?)))).await
    }

    async fn json_patch(&mut self, target: types::Target, json: String, options: String) -> Answer<Resource<Object>> {
        let patch = |_: &Options| match body(&json)? {
            Value::Array(operations) => Ok(Action::JsonPatch(operations)),
            _ => Err(Problem::invalid("a JSON patch is an array of operations")),
        };
        self.hand_written(aimed(&target, &options, patch)).await
    }

    async fn delete(&mut self, target: types::Target, options: String) -> Answer<()> {
        let request = aimed(&target, &options, |options| Ok(Action::Delete { orphan: options.orphan }));
        let deleted = async { self.perform(request?).await.map(drop) }.await;
        self.answer(deleted)
    }

    async fn record_event(
        &mut self,
        about: Resource<Object>,
        warning: bool,
        reason: String,
        message: String,
    ) -> Answer<()> {
        let about = self.handles.get(&about)?.clone();
        let recorded =
            self.record(&about, Note::new(&about, warning, reason, &self.context.logger.masked(&message))).await;
        self.answer(recorded)
    }
}

impl Host {
    async fn hand_written(&mut self, request: Result<Request, Problem>) -> Answer<Resource<Object>> {
        let written =
            async { self.perform(request?).await?.ok_or_else(|| Problem::unavailable("no object came back")) }.await;
        Ok(match self.answer(written)? {
            Ok(object) => Ok(self.handles.push(object)?),
            Err(problem) => Err(problem),
        })
    }
}

fn body(json: &str) -> Result<Value, Problem> {
    if json.len() > MAX_OBJECT_BYTES {
        return Err(Problem::invalid(format!("a write cannot be larger than {} MiB", MAX_OBJECT_BYTES >> 20)));
    }
    problem::parse("JSON", json)
}

/// A write whose target is given beside its body.
fn aimed(
    target: &types::Target,
    options: &str,
    action: impl FnOnce(&Options) -> Result<Action, Problem>,
) -> Result<Request, Problem> {
    let ((kind, key), options) = (problem::target(target)?, problem::parse("options", options)?);
    Ok(Request { kind, key, action: action(&options)?, options })
}

/// A write whose body names its target.
fn whole(json: &str, options: &str, action: impl FnOnce(Value, &Options) -> Action) -> Result<Request, Problem> {
    let (body, options) = (body(json)?, problem::parse("options", options)?);
    let (kind, key) = identify(&body)?;
    let action = action(body, &options);
    if key.name().is_empty() && !matches!(action, Action::Create(_)) {
        return Err(Problem::invalid("an apply needs metadata.name"));
    }
    Ok(Request { kind, key, action, options })
}

fn identify(body: &Value) -> Result<(Kind, ObjectKey), Problem> {
    let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
    let kind = problem::kind(text("/apiVersion").unwrap_or_default(), text("/kind").unwrap_or_default())?;
    let (namespace, name) = (text("/metadata/namespace"), text("/metadata/name"));
    let stem =
        name.or(text("/metadata/generateName")).ok_or_else(|| Problem::invalid("the object has no metadata.name"))?;
    namespace.into_iter().chain([stem]).try_for_each(problem::check_name)?;
    Ok((kind, ObjectKey::new(namespace, name.unwrap_or_default())))
}
