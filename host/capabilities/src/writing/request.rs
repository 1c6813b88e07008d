//! A write as a plugin asks for it.

use kubehook_cluster::{Action, DeleteOptions, Kind, ObjectKey, Propagation};
use serde::Deserialize;

use crate::grants::Subresource;
use crate::problem::Problem;

/// The key's name is empty in a create by `generateName`.
pub struct WriteRequest {
    pub kind: Kind,
    pub key: ObjectKey,
    pub action: Action,
    pub options: WriteOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WriteOptions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    pub subresource: Option<Subresource>,
    pub force: Option<bool>,
    pub orphan: bool,
    pub foreground: bool,
    pub grace_period_seconds: Option<u32>,
}

impl WriteOptions {
    pub fn subresource(&self) -> Option<&str> {
        self.subresource.as_ref().map(Subresource::as_str)
    }

    pub fn for_delete(&self) -> Result<DeleteOptions, Problem> {
        let propagation = match (self.orphan, self.foreground) {
            (true, true) => return Err(Problem::invalid("`orphan` and `foreground` contradict each other")),
            (true, false) => Propagation::Orphan,
            (false, true) => Propagation::Foreground,
            (false, false) => Propagation::Background,
        };
        Ok(DeleteOptions { propagation, grace_period: self.grace_period_seconds })
    }
}
