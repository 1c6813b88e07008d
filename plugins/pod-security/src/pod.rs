use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::SecurityContext;
use kubehook_workloads::{Place, PodSpec, pod_annotations};

use crate::version::Version;

/// What the controls look at: a Pod, or the one that a template would make.
pub struct Pod {
    pub spec: PodSpec,
    pub annotations: BTreeMap<String, String>,
}

impl Pod {
    pub fn of(workload: &Object) -> Result<Self> {
        Ok(Self { spec: PodSpec::of(workload)?, annotations: pod_annotations(workload)? })
    }

    /// Whether this is a Windows Pod, and `version` exempts those from some controls.
    pub fn has_windows_exemption(&self, version: Version) -> bool {
        version >= Version::v1(25) && self.spec.os.as_ref().is_some_and(|os| os.name.as_deref() == Some("windows"))
    }

    /// Whether this Pod has its own user namespace, and `version` exempts those from some controls.
    pub fn has_user_namespace_exemption(&self, version: Version) -> bool {
        version >= Version::v1(35) && self.spec.host_users == Some(false)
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
