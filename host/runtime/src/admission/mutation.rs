//! Has a plugin change the object of a request, and checks its patch.

use std::sync::Arc;

use json_patch::{Patch, PatchOperation};
use kubehook_capabilities::grants::Verb;
use kubehook_cluster::{Object, Projection};
use serde_json::Value;

use super::decision::Evaluated;
use super::review::Reviewing;
use crate::load::Route;

/// The API server takes no larger request.
const MAX_PATCH_BYTES: usize = 3 << 20;
const MAX_OPERATIONS: usize = 10_000;
const MAX_PATH_STEPS: usize = 64;
/// What decides whether the grant covers an object.
const IDENTITY: [&str; 5] = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name", "/metadata/uid"];

impl Reviewing<'_> {
    /// Each subscription that covers the object gets it as the one before has left it. After an error nothing changes.
    pub async fn mutate(&self) -> Evaluated {
        let mut evaluated = Evaluated::default();
        let mut mutated = None;
        for route in self.pool.routes().iter() {
            if self.covers(route).await
                && let Err(error) = self.mutate_for(route, &mut mutated, &mut evaluated).await
            {
                return Evaluated { object: evaluated.object, error: Some(error), ..Evaluated::default() };
            }
        }
        evaluated
    }

    async fn mutate_for(
        &self,
        route: &Route,
        mutated: &mut Option<String>,
        evaluated: &mut Evaluated,
    ) -> Result<(), String> {
        let whole = Arc::new(Projection::default());
        let json = mutated.as_deref().unwrap_or(self.review.object);
        let object = self.decode(route, json, &whole)?;
        let is_granted = self.pool.version.authorizer.allows(Verb::Mutate, object.kind(), None, object.key());
        if !is_granted || !self.selects(route, &object, json)? {
            return Ok(());
        }
        evaluated.object = Some(object.clone());
        let old = self.review.old.map(|json| self.decode(route, json, &whole)).transpose()?;
        let effects = self.call(route, &object, Some(self.request(old))).await?;
        let Some(patch) = effects.patch.filter(|patch| &**patch != "[]") else { return Ok(()) };
        let (before, after) = apply(&object, &patch).map_err(|why| format!("its patch cannot be taken: {why}"))?;
        // The plugin has not seen `managedFields`, so a patch that replaced all metadata would drop them.
        evaluated.patch.0.extend(json_patch::diff(&before, &after).0);
        *mutated = Some(after.to_string());
        Ok(())
    }
}

/// The object before and after `patch`. No error quotes a value.
fn apply(object: &Object, patch: &str) -> Result<(Value, Value), String> {
    if patch.len() > MAX_PATCH_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_PATCH_BYTES >> 20));
    }
    let patch: Patch = serde_json::from_str(patch).map_err(|_| "it is not a JSON patch")?;
    if patch.len() > MAX_OPERATIONS {
        return Err(format!("it has more than the limit of {MAX_OPERATIONS} operations"));
    }
    // A few of these can make an object of any size or depth.
    if patch.iter().any(|operation| matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_))) {
        return Err("it has `copy` or `move`; use `add` and `remove`".to_owned());
    }
    if patch.iter().any(|operation| operation.path().count() > MAX_PATH_STEPS) {
        return Err(format!("a path has more than the limit of {MAX_PATH_STEPS} steps"));
    }
    let before: Value = object.parse().map_err(|error| error.to_string())?;
    let mut after = before.clone();
    json_patch::patch(&mut after, &patch).map_err(|error| error.to_string())?;
    match IDENTITY.iter().find(|field| before.pointer(field) != after.pointer(field)) {
        Some(field) => Err(format!("it changes {field}")),
        None => Ok((before, after)),
    }
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::{Clock, MemoryCluster};
    use serde_json::{Value, json};

    use super::apply;

    #[test]
    fn a_patch_that_is_malformed_unbounded_or_changes_the_identity_is_refused() {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "secret"}});
        let object = MemoryCluster::new(Clock::system()).apply(map).unwrap();
        let add = |path: &str| json!({"op": "add", "path": path, "value": "b"});
        for (patch, problem) in [
            (json!("secret"), "it is not a JSON patch"),
            (json!([add("/metadata/name")]), "it changes /metadata/name"),
            (json!([add("")]), "it changes /apiVersion"),
            (json!([add("/missing/a")]), "path is invalid"),
            (json!([add(&"/a".repeat(65))]), "limit of 64 steps"),
            (json!([{"op": "copy", "from": "", "path": "/a"}]), "`copy` or `move`"),
            (json!([{"op": "test", "path": "/data/a", "value": "other"}]), "did not match"),
            (Value::from(vec![add("/data/b"); 10_001]), "limit of 10000 operations"),
        ] {
            let error = apply(&object, &patch.to_string()).unwrap_err();
            assert!(error.contains(problem) && !error.contains("secret"), "{error}");
        }
        assert_eq!(apply(&object, &json!([add("/data/b")]).to_string()).unwrap().1["data"]["b"], "b");
    }
}
