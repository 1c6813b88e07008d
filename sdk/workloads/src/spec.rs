//! The cached part of a Pod's spec. Any field may be missing or null, as in a manifest.
#![expect(missing_docs, reason = "the types and their fields are Kubernetes' own")]

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{List, Place, Template};

/// Where the fields below and the references to Secrets are, from the spec. No other field is cached.
pub(crate) fn pointers() -> impl Iterator<Item = String> {
    let of_pod =
        ["hostIPC", "hostNetwork", "hostPID", "hostUsers", "imagePullSecrets", "os", "securityContext", "volumes"];
    let of_container = [
        "name",
        "image",
        "hostCgroupNamespace",
        "securityContext",
        "ports",
        "env/*/valueFrom",
        "envFrom",
        "livenessProbe/httpGet/host",
        "livenessProbe/tcpSocket/host",
        "readinessProbe/httpGet/host",
        "readinessProbe/tcpSocket/host",
        "startupProbe/httpGet/host",
        "startupProbe/tcpSocket/host",
        "lifecycle/postStart/httpGet/host",
        "lifecycle/postStart/tcpSocket/host",
        "lifecycle/preStop/httpGet/host",
        "lifecycle/preStop/tcpSocket/host",
    ];
    let lists = ["initContainers", "containers", "ephemeralContainers"].into_iter();
    let of_containers = lists.flat_map(move |list| of_container.map(|field| format!("/{list}/*/{field}")));
    of_pod.into_iter().map(|field| format!("/{field}")).chain(of_containers)
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Pod spec")]
pub struct PodSpec {
    #[serde(rename = "hostIPC")]
    pub host_ipc: Option<bool>,
    pub host_network: Option<bool>,
    #[serde(rename = "hostPID")]
    pub host_pid: Option<bool>,
    pub host_users: Option<bool>,
    pub os: Option<Named>,
    pub security_context: Option<SecurityContext>,
    pub volumes: List<Volume>,
    pub init_containers: List<Container>,
    pub containers: List<Container>,
    pub ephemeral_containers: List<Container>,
}

impl PodSpec {
    /// Reads a Pod, or a workload's Pod template. A kind that is not built in must have that at `spec.template`.
    /// It fails as [`Template::spec`] does.
    pub fn of(workload: &Object) -> Result<Self> {
        Template::of(workload).spec()
    }

    /// Init, ordinary and ephemeral containers, in that order.
    pub fn all_containers<'a>(&'a self) -> impl Iterator<Item = (Place<'a>, &'a Container)> {
        let placed = |containers: &'a [Container], place: fn(&'a str) -> Place<'a>| {
            containers.iter().map(move |container| (place(container.name.as_deref().unwrap_or_default()), container))
        };
        placed(&self.init_containers, Place::InitContainer)
            .chain(placed(&self.containers, Place::Container))
            .chain(placed(&self.ephemeral_containers, Place::EphemeralContainer))
    }

    pub fn all_volumes(&self) -> impl Iterator<Item = (Place<'_>, &Volume)> {
        self.volumes.iter().map(|volume| (Place::Volume(volume.name.as_deref().unwrap_or_default()), volume))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a container")]
pub struct Container {
    pub name: Option<String>,
    pub image: Option<String>,
    pub host_cgroup_namespace: Option<bool>,
    pub security_context: Option<SecurityContext>,
    pub ports: List<Port>,
    pub env: List<EnvVar>,
    pub env_from: List<EnvFromSource>,
    pub liveness_probe: Option<Handler>,
    pub readiness_probe: Option<Handler>,
    pub startup_probe: Option<Handler>,
    pub lifecycle: Option<Lifecycle>,
}

/// The `securityContext` of a Pod or of a container. Only a Pod has `sysctls`, and only a container the first five.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a securityContext")]
pub struct SecurityContext {
    pub privileged: Option<bool>,
    pub allow_privilege_escalation: Option<bool>,
    pub capabilities: Option<Capabilities>,
    pub cgroup_options: Option<CgroupOptions>,
    pub proc_mount: Option<String>,
    pub run_as_non_root: Option<bool>,
    pub run_as_user: Option<i64>,
    pub app_armor_profile: Option<Profile>,
    pub seccomp_profile: Option<Profile>,
    pub se_linux_options: Option<SeLinuxOptions>,
    pub windows_options: Option<WindowsOptions>,
    pub sysctls: List<Named>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub add: List<String>,
    pub drop: List<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CgroupOptions {
    pub mount_mode: Option<String>,
}

/// For seccomp or AppArmor.
#[derive(Debug, Deserialize)]
pub struct Profile {
    pub r#type: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct SeLinuxOptions {
    pub r#type: Option<String>,
    pub user: Option<String>,
    pub role: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowsOptions {
    pub host_process: Option<bool>,
}

/// Anything of which only the name matters.
#[derive(Debug, Default, Deserialize)]
pub struct Named {
    pub name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub container_port: Option<i32>,
    pub host_port: Option<i32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    pub post_start: Option<Handler>,
    pub pre_stop: Option<Handler>,
}

/// A probe, or a lifecycle hook.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    pub http_get: Option<Address>,
    pub tcp_socket: Option<Address>,
}

#[derive(Debug, Deserialize)]
pub struct Address {
    pub host: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvVar {
    pub value_from: Option<EnvVarSource>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvVarSource {
    pub config_map_key_ref: Option<ConfigMapReference>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvFromSource {
    pub config_map_ref: Option<ConfigMapReference>,
}

#[derive(Debug, Deserialize)]
pub struct ConfigMapReference {
    pub name: Option<String>,
    pub optional: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a volume")]
pub struct Volume {
    pub name: Option<String>,
    pub config_map: Option<ConfigMapReference>,
    pub projected: Option<ProjectedVolume>,
    pub image: Option<ImageVolume>,
    #[serde(flatten)]
    other_sources: BTreeMap<String, Option<IgnoredAny>>,
}

impl Volume {
    /// The keys of its sources, such as `hostPath`. A valid volume has one, or none if it is an `emptyDir`.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        let typed = [
            ("configMap", self.config_map.is_some()),
            ("projected", self.projected.is_some()),
            ("image", self.image.is_some()),
        ];
        let others = self.other_sources.iter().map(|(key, source)| (key.as_str(), source.is_some()));
        typed.into_iter().chain(others).filter_map(|(key, is_set)| is_set.then_some(key))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProjectedVolume {
    pub sources: List<VolumeProjection>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeProjection {
    pub config_map: Option<ConfigMapReference>,
}

#[derive(Debug, Deserialize)]
pub struct ImageVolume {
    pub reference: Option<String>,
}
