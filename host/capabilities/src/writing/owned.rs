//! Applies an owned object for a plugin with no `delete` grant. It may create the object, and may not adopt it.

use kubehook_cluster::{Object, Reason, SourceError, Write};
use serde_json::Value;

use crate::host_state::HostState;
use crate::problem::Problem;
use crate::write_tracker::Known;

/// No object has this version. An apply that creates ignores the precondition, so with it an apply can only create.
const IMPOSSIBLE_VERSION: &str = "9223372036854775807";
/// The fields by which the garbage collector finds an owner.
const OWNER_FIELDS: [&str; 4] = ["apiVersion", "kind", "name", "uid"];
const MAX_ATTEMPTS: u32 = 3;

impl HostState {
    /// The first attempt trusts the caches, and its preconditions fail if they are wrong.
    pub(super) async fn apply_without_adopting(
        &mut self,
        write: &Write,
        depth: u32,
        refusal: String,
    ) -> Result<Option<Object>, Problem> {
        let mut known = self.context.plugin_state.last_known(&write.resource.kind, &write.key);
        let mut attempt = 1;
        loop {
            let current = match std::mem::replace(&mut known, Known::Nothing) {
                Known::Absent => None,
                Known::Present(object, _) if has_owners(&object, write) => Some(object),
                _ => self.read_by_patch(write).await.map_err(|error| self.write_failed(write, error))?,
            };
            let mut guarded = write.clone();
            match &current {
                Some(object) if !has_owners(object, write) => return Err(Problem::forbidden(refusal)),
                Some(object) if write.uid.as_ref().is_none_or(|uid| uid == object.uid()) => {
                    guarded.uid = Some(object.uid().to_owned())
                }
                _ => guarded.version = Some(IMPOSSIBLE_VERSION.to_owned()),
            }
            let is_outdated = |error: &SourceError| match error.reason {
                Reason::NotFound => current.is_some() && write.uid.is_none(),
                Reason::Conflict => guarded.version != write.version,
                _ => false,
            };
            let result = self.send_or_dry_run(&mut guarded.clone(), depth).await;
            if !result.as_ref().is_err_and(is_outdated) || attempt == MAX_ATTEMPTS {
                return result.map_err(|error| self.write_failed(write, error));
            }
            attempt += 1;
        }
    }

    /// Reads the object of a write, which takes only the right to patch it.
    pub(super) async fn read_by_patch(&mut self, write: &Write) -> Result<Option<Object>, SourceError> {
        match self.context.writer.write(&write.as_noop_patch()).await {
            Err(error) if error.reason == Reason::NotFound => Ok(None),
            result => result,
        }
    }
}

/// Whether the object already has every owner that the write names.
fn has_owners(object: &Object, write: &Write) -> bool {
    let owners = |body: &Value| body["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
    let current = owners(&object.parse().unwrap_or_default());
    let is_current =
        |wanted: &Value| current.iter().any(|owner| OWNER_FIELDS.iter().all(|field| owner[field] == wanted[field]));
    write.action.body().map(owners).unwrap_or_default().iter().all(is_current)
}
