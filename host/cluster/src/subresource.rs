//! What is particular to Kubernetes' own subresources and reviews.

use std::sync::Arc;

use crate::{Kind, ObjectKey, Resource};

/// The status of an object.
pub const STATUS: &str = "status";
/// The number of a workload's replicas.
pub const SCALE: &str = "scale";
/// Deletes a Pod, if its PodDisruptionBudget allows that.
pub const EVICTION: &str = "eviction";
/// The log of a Pod.
pub const LOG: &str = "log";
/// Issues a token for a ServiceAccount.
pub const TOKEN: &str = "token";
/// The decision on a CertificateSigningRequest.
pub const APPROVAL: &str = "approval";
/// Assigns a Pod to a Node.
pub const BINDING: &str = "binding";

/// The subresources of built-in kinds that take plain requests.
pub const BUILT_IN: [&str; 10] =
    [STATUS, SCALE, EVICTION, LOG, TOKEN, APPROVAL, BINDING, "ephemeralcontainers", "finalize", "resize"];
/// The subresources that upgrade the connection, or pass a request on to another server.
pub const REFUSED: [&str; 4] = ["attach", "exec", "portforward", "proxy"];

/// Each review's `apiVersion` and kind, and whether it is namespaced.
const REVIEWS: [(&str, &str, bool); 6] = [
    ("authentication.k8s.io/v1", "SelfSubjectReview", false),
    ("authentication.k8s.io/v1", "TokenReview", false),
    ("authorization.k8s.io/v1", "LocalSubjectAccessReview", true),
    ("authorization.k8s.io/v1", "SelfSubjectAccessReview", false),
    ("authorization.k8s.io/v1", "SelfSubjectRulesReview", false),
    ("authorization.k8s.io/v1", "SubjectAccessReview", false),
];

/// A request for one subresource of one object.
#[derive(Clone)]
pub struct SubresourceRead {
    /// The resource of the object.
    pub resource: Arc<Resource>,
    /// The object's key.
    pub key: ObjectKey,
    /// The subresource's name.
    pub subresource: String,
    /// The query parameters.
    pub parameters: Vec<(&'static str, String)>,
    /// The answer is read until it is longer than this.
    pub limit: usize,
}

/// The resource of a kind that can only be created, and that the server answers without storing anything.
pub fn review(kind: &Kind) -> Option<Resource> {
    let is_same = |(api_version, name, _): &&(&str, &str, bool)| {
        Kind::new(api_version, name).is_ok_and(|review| review.same_objects(kind))
    };
    let (.., namespaced) = REVIEWS.iter().find(is_same)?;
    Some(Resource { kind: kind.clone(), plural: kind.likely_plural(), namespaced: *namespaced })
}

/// The `apiVersion` and the kind of a subresource's body, if they are not those of its object.
pub fn body_kind(subresource: &str) -> Option<(&'static str, &'static str)> {
    match subresource {
        SCALE => Some(("autoscaling/v1", "Scale")),
        EVICTION => Some(("policy/v1", "Eviction")),
        TOKEN => Some(("authentication.k8s.io/v1", "TokenRequest")),
        BINDING => Some(("v1", "Binding")),
        _ => None,
    }
}

/// Names a subresource in front of its object, as in `the scale of Deployment shop/web`.
pub fn prefix(subresource: Option<&str>) -> String {
    subresource.map(|name| format!("the {name} of ")).unwrap_or_default()
}
