/// What the objects of a subscribed kind are to this policy.
#[derive(PartialEq, Eq)]
pub enum Role {
    /// They are only referred to.
    Referent,
    Service,
    Ingress,
    /// They are Pods, or have a Pod template.
    Workload,
}

impl Role {
    pub fn of(api_version: &str, kind: &str) -> Self {
        match (api_version, kind) {
            ("v1", "ConfigMap" | "Secret") => Self::Referent,
            ("v1", "Service") => Self::Service,
            ("networking.k8s.io/v1", "Ingress") => Self::Ingress,
            _ => Self::Workload,
        }
    }
}
