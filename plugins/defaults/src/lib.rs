//! Fills in labels, annotations, resource requests and security contexts at admission, and rewrites registries.

mod pod;
mod registries;
mod security;
mod settings;

use kubehook_sdk::admission::Operation;
use kubehook_sdk::prelude::*;
use kubehook_workloads::WorkloadKind;
use serde_json::{Map, Value};

use crate::settings::Settings;

/// The kubelet sets this on the copy of a static Pod, which runs as its file says.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

struct Defaults {
    settings: Settings,
}

impl Plugin for Defaults {
    fn manifest() -> Manifest {
        let subscription = |kind: &WorkloadKind| {
            Subscription::new(kind.api_version, kind.name).events([]).operations([Operation::Create, Operation::Update])
        };
        let manifest = Manifest::new("defaults").needs(Permission::mutate("*", "*"));
        WorkloadKind::ALL.iter().map(subscription).fold(manifest, Manifest::subscribe)
    }

    fn new(config: Config) -> Result<Self> {
        let settings: Settings = config.parse()?;
        settings.check().map_err(Error::permanent)?;
        Ok(Self { settings })
    }

    fn on_mutate(&mut self, _: &Event, object: &Object) -> Result<Patch> {
        let kind = WorkloadKind::find(&object.api_version(), &object.kind());
        if object.is_terminating() || object.annotation(MIRROR_ANNOTATION).is_some() || is_revision(object, kind)? {
            return Ok(Patch::default());
        }
        let old: Option<Value> = admission::old_object().map(|old| old.parse()).transpose()?;
        object.edit(|object: &mut Value| {
            if let Some(kind) = kind {
                self.fill_template(kind, object, old.as_ref());
            }
            self.fill_metadata(object);
            Ok(())
        })
    }
}

impl Defaults {
    fn fill_metadata(&self, object: &mut Value) {
        fill(&mut object["metadata"], "labels", self.settings.labels.clone());
        fill(&mut object["metadata"], "annotations", self.settings.annotations.clone());
    }

    fn fill_template(&self, kind: &WorkloadKind, object: &mut Value, old: Option<&Value>) {
        let Some(template) = object.pointer_mut(kind.template).filter(|template| template["spec"].is_object()) else {
            return;
        };
        match old.and_then(|old| old.pointer(kind.template)) {
            // Nothing else in a Pod or a Job can change once it exists.
            Some(old) if matches!(kind.name, "Pod" | "Job") => {
                pod::fill_changes(&self.settings, &mut template["spec"], &old["spec"]);
            }
            // A change here would start a rollout that the request does not ask for.
            Some(old) if old == template => {}
            _ => {
                self.fill_metadata(template);
                pod::fill_all(&self.settings, &mut template["spec"]);
            }
        }
    }
}

/// A Deployment creates ReplicaSets for ever if their templates differ from its own.
fn is_revision(object: &Object, kind: Option<&WorkloadKind>) -> Result<bool> {
    if kind.is_none_or(|kind| kind.name != "ReplicaSet") {
        return Ok(false);
    }
    let owners: Vec<Value> = object.field("/metadata/ownerReferences")?.unwrap_or_default();
    Ok(owners.iter().any(|owner| owner["controller"] == true))
}

/// Gives the map at `parent[key]` each of `defaults` that it lacks. With nothing to add, no empty map is made.
fn fill(parent: &mut Value, key: &str, defaults: impl IntoIterator<Item = (String, impl Into<Value>)>) {
    let missing = defaults.into_iter().filter(|(name, _)| parent[key][name].is_null());
    let missing: Map<String, Value> = missing.map(|(name, value)| (name, value.into())).collect();
    for (name, value) in missing {
        parent[key][name] = value;
    }
}

kubehook_sdk::export!(Defaults);
