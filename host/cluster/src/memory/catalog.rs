//! The kinds that the in-memory cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::schema::{Operation, Schema};
use crate::{Invalid, Kind, Resource, SourceError};

/// The built-in kinds that have a status subresource and count generations.
const WITH_GENERATION: &str = "CronJob CustomResourceDefinition DaemonSet Deployment FlowSchema Ingress Job Pod \
    PodDisruptionBudget PriorityLevelConfiguration ReplicaSet ReplicationController StatefulSet \
    ValidatingAdmissionPolicy";
/// The built-in kinds that have a status subresource, and no generation.
const WITH_STATUS_ALONE: &str = "APIService CertificateSigningRequest HorizontalPodAutoscaler Namespace Node \
    PersistentVolume PersistentVolumeClaim ResourceClaim ResourceQuota Service ServiceCIDR VolumeAttachment";

/// The built-in kinds that have a scale subresource.
const WITH_SCALE: &str = "Deployment ReplicaSet ReplicationController StatefulSet";

/// Where an object has the fields of its scale subresource, each as the keys that lead there.
#[derive(Clone)]
pub struct ScalePaths {
    pub spec: Vec<String>,
    pub status: Vec<String>,
}

impl ScalePaths {
    /// Reads two paths such as `.spec.replicas`.
    fn new(spec: &str, status: &str) -> Self {
        let keys = |path: &str| path.split('.').skip(1).map(str::to_owned).collect();
        Self { spec: keys(spec), status: keys(status) }
    }
}

/// How an object gets from one version of its kind to another.
#[derive(Clone, Copy)]
pub enum Conversion {
    BuiltIn,
    /// Only `apiVersion` changes, as with a definition whose strategy is `None`.
    Relabel,
    Webhook,
    /// No definition of the kind is known.
    Unknown,
}

/// What a CustomResourceDefinition says about one version that it serves.
#[derive(Clone)]
struct Definition {
    schema: Option<Schema>,
    conversion: Conversion,
}

#[derive(Clone)]
pub struct Catalog {
    resources: BTreeMap<Kind, Arc<Resource>>,
    /// The kinds that are not built in.
    custom: BTreeSet<Kind>,
    definitions: BTreeMap<Kind, Definition>,
    /// The groups of all definitions, even those that serve no version.
    defined_groups: BTreeSet<String>,
    with_status: BTreeSet<Kind>,
    with_generation: BTreeSet<Kind>,
    custom_scales: BTreeMap<Kind, ScalePaths>,
}

impl Default for Catalog {
    fn default() -> Self {
        let resources: BTreeMap<_, _> =
            Resource::all_built_in().map(|resource| (resource.kind.clone(), Arc::new(resource))).collect();
        let has_status = |kind: &&Kind| is_among(WITH_GENERATION, kind) || is_among(WITH_STATUS_ALONE, kind);
        Self {
            with_status: resources.keys().filter(has_status).cloned().collect(),
            with_generation: resources.keys().filter(|kind| is_among(WITH_GENERATION, kind)).cloned().collect(),
            custom: BTreeSet::new(),
            definitions: BTreeMap::new(),
            defined_groups: BTreeSet::new(),
            custom_scales: BTreeMap::new(),
            resources,
        }
    }
}

/// The `apiVersion` and `kind` of an object.
pub fn kind_of(body: &Value) -> Result<Kind, Invalid> {
    let text = |key: &str| body[key].as_str().unwrap_or_default();
    Kind::new(text("apiVersion"), text("kind"))
}

fn is_among(names: &str, kind: &Kind) -> bool {
    names.split_whitespace().any(|name| name == kind.name())
}

impl Catalog {
    pub fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.get(kind).ok_or_else(|| self.unknown(kind))
    }

    pub fn get(&self, kind: &Kind) -> Option<Arc<Resource>> {
        self.resources.get(kind).cloned()
    }

    /// The error for a kind that is not served.
    pub fn unknown(&self, kind: &Kind) -> SourceError {
        let siblings = self.resources.keys().filter(|other| other.api_version() == kind.api_version());
        SourceError::unknown_kind(kind, siblings.map(Kind::name))
    }

    /// The kinds that are built in, or that a CustomResourceDefinition defines.
    pub fn defined(&self) -> impl Iterator<Item = &Kind> {
        self.resources.keys().filter(|kind| !self.is_custom(kind) || self.definitions.contains_key(kind))
    }

    pub fn defines_group(&self, group: &str) -> bool {
        self.defined_groups.contains(group)
    }

    pub fn schema(&self, kind: &Kind) -> Option<Schema> {
        self.definitions.get(kind).map_or_else(|| Schema::built_in(kind), |definition| definition.schema.clone())
    }

    pub fn set_defaults(&self, kind: &Kind, body: &mut Value, operation: Operation) -> Result<(), Invalid> {
        self.schema(kind).map_or(Ok(()), |schema| schema.set_defaults(body, operation))
    }

    /// An object of any kind with the defaults of an update, as far as they fit their limit.
    pub fn with_defaults(&self, mut body: Value) -> Value {
        if let Ok(kind) = kind_of(&body) {
            self.set_defaults(&kind, &mut body, Operation::Update).ok();
        }
        body
    }

    pub fn conversion(&self, kind: &Kind) -> Conversion {
        match self.definitions.get(kind) {
            Some(definition) => definition.conversion,
            None if self.is_custom(kind) => Conversion::Unknown,
            None => Conversion::BuiltIn,
        }
    }

    /// Each kind in its last version.
    pub fn all(&self) -> Vec<Resource> {
        let by_name = self.resources.values().map(|resource| ((resource.kind.group(), resource.kind.name()), resource));
        let mut all: Vec<_> =
            by_name.collect::<BTreeMap<_, _>>().into_values().map(|resource| (**resource).clone()).collect();
        all.sort_by(|a, b| a.kind.cmp(&b.kind));
        all
    }

    pub fn has_status(&self, kind: &Kind) -> bool {
        self.with_status.contains(kind)
    }

    pub fn is_custom(&self, kind: &Kind) -> bool {
        self.custom.contains(kind)
    }

    pub fn scale_paths(&self, kind: &Kind) -> Option<ScalePaths> {
        if self.is_custom(kind) {
            return self.custom_scales.get(kind).cloned();
        }
        is_among(WITH_SCALE, kind).then(|| ScalePaths::new(".spec.replicas", ".status.replicas"))
    }

    pub fn counts_generations(&self, kind: &Kind) -> bool {
        self.custom.contains(kind) || self.with_generation.contains(kind)
    }

    /// Serves a kind that nothing defines: like another version of it, or else as namespaced.
    pub fn guess(&mut self, kind: &Kind) -> Arc<Resource> {
        let relative = self.resources.values().find(|other| other.kind.same_objects(kind));
        let (plural, namespaced) =
            relative.map_or_else(|| (kind.likely_plural(), true), |other| (other.plural.clone(), other.namespaced));
        self.insert(Resource { kind: kind.clone(), plural, namespaced })
    }

    /// If `body` is a CustomResourceDefinition, serves its kind.
    pub fn register_crd(&mut self, kind: &Kind, body: &Value) -> Result<(), Invalid> {
        if !kind.is_definition() {
            return Ok(());
        }
        let spec = &body["spec"];
        let text = |pointer: &str| {
            let missing = || Invalid(format!("the CustomResourceDefinition has no spec{}", pointer.replace('/', ".")));
            spec.pointer(pointer).and_then(Value::as_str).ok_or_else(missing)
        };
        let group = text("/group")?;
        let name = text("/names/kind")?;
        let plural = text("/names/plural")?;
        let namespaced = text("/scope")? == "Namespaced";
        let conversion =
            if spec["conversion"]["strategy"] == "Webhook" { Conversion::Webhook } else { Conversion::Relabel };
        self.defined_groups.insert(group.to_owned());
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false) {
            let kind = Kind::new(&format!("{group}/{}", version["name"].as_str().unwrap_or_default()), name)?;
            if version["subresources"]["status"].is_object() {
                self.with_status.insert(kind.clone());
            }
            let scale_path = |field: &str| version["subresources"]["scale"][field].as_str();
            if let Some((spec, status)) = scale_path("specReplicasPath").zip(scale_path("statusReplicasPath")) {
                self.custom_scales.insert(kind.clone(), ScalePaths::new(spec, status));
            }
            let schema = Some(&version["schema"]["openAPIV3Schema"]).filter(|schema| schema.is_object());
            self.definitions.insert(kind.clone(), Definition { schema: schema.map(Schema::custom), conversion });
            self.insert(Resource { kind, plural: plural.to_owned(), namespaced });
        }
        Ok(())
    }

    pub fn insert(&mut self, resource: Resource) -> Arc<Resource> {
        let resource = Arc::new(resource);
        self.custom.insert(resource.kind.clone());
        self.resources.insert(resource.kind.clone(), Arc::clone(&resource));
        resource
    }
}
