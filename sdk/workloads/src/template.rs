use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;

use crate::kind::USUAL_TEMPLATE;
use crate::{PodSpec, WorkloadKind};

/// A Pod, or the Pod template of a workload. [`WorkloadCaches::template`](crate::WorkloadCaches::template) finds it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Template<'a> {
    /// The whole object.
    pub workload: &'a Object,
    /// The object's kind, if that is a built-in workload.
    pub kind: Option<&'static WorkloadKind>,
    /// The JSON pointer to what has the Pod's `metadata` and `spec`.
    pub pointer: &'a str,
}

impl<'a> Template<'a> {
    /// The template of a built-in kind, or else the one at `spec.template`.
    pub(crate) fn of(workload: &'a Object) -> Self {
        let kind = WorkloadKind::find(&workload.api_version(), &workload.kind());
        Self { workload, kind, pointer: kind.map_or(USUAL_TEMPLATE, |kind| kind.template) }
    }

    /// Whether the object is of the built-in kind of this name.
    pub fn is(&self, name: &str) -> bool {
        self.kind.is_some_and(|kind| kind.name == name)
    }

    /// The Pod's spec.
    ///
    /// A field of the wrong type is a permanent error. So is a spec without named containers, which no API server
    /// takes: it is likely to be misspelt or misplaced, and would otherwise pass every rule.
    pub fn spec(&self) -> Result<PodSpec> {
        let pointer = format!("{}/spec", self.pointer);
        let spec: PodSpec = self.workload.field(&pointer)?.unwrap_or_default();
        if spec.containers.is_empty() {
            return Err(Error::permanent(format!("there are no containers at {pointer}/containers")));
        }
        if spec.all_containers().any(|(_, container)| container.name.is_none()) {
            return Err(Error::permanent(format!("a container in {pointer} has no name")));
        }
        Ok(spec)
    }

    /// The Pod's labels.
    pub fn labels(&self) -> Result<BTreeMap<String, String>> {
        self.metadata("labels")
    }

    /// The Pod's annotations.
    pub fn annotations(&self) -> Result<BTreeMap<String, String>> {
        self.metadata("annotations")
    }

    fn metadata(&self, map: &str) -> Result<BTreeMap<String, String>> {
        let entries: Option<BTreeMap<String, Option<String>>> =
            self.workload.field(&format!("{}/metadata/{map}", self.pointer))?;
        Ok(entries.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
    }
}

/// The labels of a Pod, or of a workload's Pod template.
pub fn pod_labels(workload: &Object) -> Result<BTreeMap<String, String>> {
    Template::of(workload).labels()
}

/// The annotations of a Pod, or of a workload's Pod template.
pub fn pod_annotations(workload: &Object) -> Result<BTreeMap<String, String>> {
    Template::of(workload).annotations()
}
