//! Kinds, the resources that serve them, and the ones that Kubernetes has built in.

use std::fmt;

use kube::core::{ApiResource, GroupVersionKind};

use crate::Invalid;

/// An `apiVersion` and a `kind`. Both are safe to put in a URL or in JSON as they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    api_version: String,
    name: String,
}

impl Kind {
    /// Checks the spelling of both parts, as in `Kind::new("apps/v1", "Deployment")`.
    pub fn new(api_version: &str, name: &str) -> Result<Self, Invalid> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
        };
        if !api_version.splitn(2, '/').all(is_word) {
            return Err(Invalid(format!("{api_version:?} is not an apiVersion, such as v1 or apps/v1")));
        }
        if !is_word(name) {
            return Err(Invalid(format!("{name:?} is not a kind, such as ConfigMap")));
        }
        Ok(Self { api_version: api_version.to_owned(), name: name.to_owned() })
    }

    /// The API version, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The kind's name, such as `Deployment`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The API group, such as `apps`. The core group is empty.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether both name the same objects, in any version.
    pub fn same_objects(&self, other: &Self) -> bool {
        self.name == other.name && (self.api_version == other.api_version || self.group() == other.group())
    }

    /// Whether this is the core group's Secret.
    pub fn is_secret(&self) -> bool {
        self.name == "Secret" && self.group().is_empty()
    }

    /// Whether this is the core group's Namespace.
    pub fn is_namespace(&self) -> bool {
        self.name == "Namespace" && self.group().is_empty()
    }

    /// Whether this is a CustomResourceDefinition.
    pub fn is_definition(&self) -> bool {
        (self.group(), self.name()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The JSON pointer to the Pod spec of a Pod or a built-in workload.
    pub fn pod_spec_pointer(&self) -> Option<&'static str> {
        match (self.group(), self.name()) {
            ("", "Pod") => Some("/spec"),
            ("", "PodTemplate") => Some("/template/spec"),
            ("", "ReplicationController")
            | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
            | ("batch", "Job") => Some("/spec/template/spec"),
            ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
            _ => None,
        }
    }

    /// The plural by Kubernetes' conventions. Only discovery knows it for certain.
    pub fn likely_plural(&self) -> String {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group(), "", &self.name)).plural
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version, self.name)
    }
}

/// A kind as a cluster serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// The kind of the resource's objects.
    pub kind: Kind,
    /// The resource's name in URLs and RBAC rules, such as `deployments`.
    pub plural: String,
    /// Whether the resource's objects are namespaced.
    pub namespaced: bool,
}

impl Resource {
    /// The resource of a kind that every Kubernetes 1.34 cluster can list and watch.
    pub fn built_in(kind: &Kind) -> Option<Self> {
        Self::all_built_in().find(|resource| resource.kind == *kind)
    }

    /// Every resource that [`built_in`](Self::built_in) knows.
    pub fn all_built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().flat_map(|&(api_version, namespaced, cluster_scoped)| {
            let with_scope = move |names: &'static str, namespaced: bool| {
                names.split_whitespace().map(move |name| {
                    let kind = Kind { api_version: api_version.to_owned(), name: name.to_owned() };
                    Self { plural: kind.likely_plural(), kind, namespaced }
                })
            };
            with_scope(namespaced, true).chain(with_scope(cluster_scoped, false))
        })
    }
}

/// Each `apiVersion`, its namespaced kinds, and its cluster-scoped kinds.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling/v1", "HorizontalPodAutoscaler", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("events.k8s.io/v1", "Event", ""),
    ("flowcontrol.apiserver.k8s.io/v1", "", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io/v1", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    (
        "storage.k8s.io/v1",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
];
