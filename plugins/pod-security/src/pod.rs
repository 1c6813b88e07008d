use std::collections::BTreeMap;
use std::fmt::Display;

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::SecurityContext;
use kubehook_workloads::{Locator, Place, PodSpec, Template};

use crate::control::Fault;
use crate::version::Version;

/// What the controls look at: a Pod, or the one that a template would make.
pub struct Pod<'p> {
    pub spec: &'p PodSpec,
    pub annotations: BTreeMap<String, String>,
    locator: Locator<'p>,
}

impl<'p> Pod<'p> {
    /// `spec` is that of `template`.
    pub fn new(template: Template<'p>, spec: &'p PodSpec) -> Result<Self> {
        Ok(Self { spec, annotations: template.annotations()?, locator: Locator::new(template, spec) })
    }

    /// A fault in `field`, which is a JSON pointer from the container, the volume or the Pod's spec.
    pub fn fault(&self, place: Place<'p>, field: &str, clause: String) -> Fault {
        Fault { location: self.locator.locate(place, field), clause }
    }

    /// A fault in a field of a security context, whose clause is the place and then `predicate`.
    pub fn context_fault(&self, place: Place<'p>, field: &str, predicate: impl Display) -> Fault {
        self.fault(place, &format!("/securityContext/{field}"), format!("{place} {predicate}"))
    }

    /// A fault in an annotation that applies to `place`.
    pub fn annotation_fault(&self, place: Place<'p>, key: &str, value: &str) -> Fault {
        Fault { location: self.locator.annotation(place, key), clause: format!("the annotation {key} is `{value}`") }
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
    pub fn of_containers<T>(
        &self,
        field: impl Fn(&'p SecurityContext) -> Option<T>,
    ) -> impl Iterator<Item = (Place<'p>, Option<T>)> {
        let containers = self.spec.all_containers();
        containers.map(move |(place, container)| (place, container.security_context.as_ref().and_then(&field)))
    }

    /// Each value of a field that both the Pod and its containers can set.
    pub fn wherever_set<T>(
        &self,
        field: impl Fn(&'p SecurityContext) -> Option<T>,
    ) -> impl Iterator<Item = (Place<'p>, T)> {
        let of_pod = (Place::Pod, self.spec.security_context.as_ref().and_then(&field));
        [of_pod].into_iter().chain(self.of_containers(field)).filter_map(|(place, value)| Some((place, value?)))
    }

    /// The containers that neither set such a field nor inherit it from the Pod.
    pub fn without<T>(&self, field: impl Fn(&'p SecurityContext) -> Option<T>) -> impl Iterator<Item = Place<'p>> {
        let is_inherited = self.spec.security_context.as_ref().and_then(&field).is_some();
        self.of_containers(field).filter(move |(_, value)| value.is_none() && !is_inherited).map(|(place, _)| place)
    }
}
