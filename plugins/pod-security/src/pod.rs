use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::SecurityContext;
use kubehook_workloads::{Place, PodSpec, pod_annotations};

/// What the controls look at: a Pod, or the one that a template would make.
pub struct Pod {
    pub spec: PodSpec,
    pub annotations: BTreeMap<String, String>,
}

impl Pod {
    pub fn of(workload: &Object) -> Result<Self> {
        Ok(Self { spec: PodSpec::of(workload)?, annotations: pod_annotations(workload)? })
    }

    pub fn is_windows(&self) -> bool {
        self.spec.os.as_ref().is_some_and(|os| os.name.as_deref() == Some("windows"))
    }

    /// One field of each container's security context, set or not.
    pub fn of_containers<'a, T>(
        &'a self,
        field: impl Fn(&'a SecurityContext) -> Option<T>,
    ) -> impl Iterator<Item = (Place<'a>, Option<T>)> {
        let containers = self.spec.all_containers();
        containers.map(move |(place, container)| (place, container.security_context.as_ref().and_then(&field)))
    }

    /// Each value of a field that both the Pod and its containers can set.
    pub fn wherever_set<'a, T>(
        &'a self,
        field: impl Fn(&'a SecurityContext) -> Option<T>,
    ) -> impl Iterator<Item = (Place<'a>, T)> {
        let of_pod = (Place::Pod, self.spec.security_context.as_ref().and_then(&field));
        [of_pod].into_iter().chain(self.of_containers(field)).filter_map(|(place, value)| Some((place, value?)))
    }

    /// The containers that neither set such a field nor inherit it from the Pod.
    pub fn without<'a, T>(
        &'a self,
        field: impl Fn(&'a SecurityContext) -> Option<T>,
    ) -> impl Iterator<Item = Place<'a>> {
        let is_inherited = self.spec.security_context.as_ref().and_then(&field).is_some();
        self.of_containers(field).filter(move |(_, value)| value.is_none() && !is_inherited).map(|(place, _)| place)
    }
}
