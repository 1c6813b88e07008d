//! The baseline standard, which forbids the known ways out of a container.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::Place;
use kubehook_workloads::spec::{Container, Handler, Profile};

use crate::control::{Control, Fault};
use crate::pod::Pod;
use crate::version::Version;

/// The forms of one rule are listed oldest first.
pub const CONTROLS: &[Control] = &[
    HOST_PROCESS,
    HOST_NAMESPACES,
    PRIVILEGED,
    CAPABILITIES,
    HOST_PATH_VOLUMES,
    HOST_PORTS,
    HOST_PROBES,
    APPARMOR,
    SELINUX,
    SELINUX_WITH_ENGINE_TYPE,
    PROC_MOUNT,
    SECCOMP_ANNOTATIONS,
    SECCOMP,
    SYSCTLS,
];

const DEFAULT_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each sysctl, and the first version in which it is safe.
const SAFE_SYSCTLS: &[(&str, Version)] = &[
    ("kernel.shm_rmid_forced", Version::OLDEST),
    ("net.ipv4.ip_local_port_range", Version::OLDEST),
    ("net.ipv4.ip_unprivileged_port_start", Version::OLDEST),
    ("net.ipv4.ping_group_range", Version::OLDEST),
    ("net.ipv4.tcp_syncookies", Version::OLDEST),
    ("net.ipv4.ip_local_reserved_ports", Version::v1(27)),
    ("net.ipv4.tcp_fin_timeout", Version::v1(29)),
    ("net.ipv4.tcp_keepalive_intvl", Version::v1(29)),
    ("net.ipv4.tcp_keepalive_probes", Version::v1(29)),
    ("net.ipv4.tcp_keepalive_time", Version::v1(29)),
    ("net.ipv4.tcp_rmem", Version::v1(32)),
    ("net.ipv4.tcp_wmem", Version::v1(32)),
    ("net.ipv4.tcp_notsent_lowat", Version::v1(37)),
    ("net.ipv4.tcp_slow_start_after_idle", Version::v1(37)),
];

const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const POD_SECCOMP_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
const CONTAINER_SECCOMP_ANNOTATION: &str = "container.seccomp.security.alpha.kubernetes.io/";

const HOST_PROCESS: Control = Control {
    rule: "host-process",
    since: Version::OLDEST,
    severity: Severity::High,
    faults: |pod, _| {
        let set = pod.wherever_set(|context| context.windows_options.as_ref()?.host_process);
        let places = set.filter(|&(_, is_on)| is_on).map(|(place, _)| place);
        places.map(|place| pod.context_fault(place, "windowsOptions/hostProcess", "runs as a host process")).collect()
    },
    way_out: "remove securityContext.windowsOptions.hostProcess",
    replaces: None,
};

const HOST_NAMESPACES: Control = Control {
    rule: "host-namespaces",
    since: Version::OLDEST,
    severity: Severity::High,
    faults: |pod, _| {
        let spec = pod.spec;
        let fields = [("hostNetwork", spec.host_network), ("hostPID", spec.host_pid), ("hostIPC", spec.host_ipc)];
        let of_pod = fields.iter().filter(|(_, value)| *value == Some(true));
        let containers = spec.all_containers().filter(|(_, container)| container.host_cgroup_namespace == Some(true));
        let of_containers = containers.map(|(place, _)| {
            pod.fault(place, "/hostCgroupNamespace", format!("{place} sets hostCgroupNamespace to true"))
        });
        let of_pod = of_pod.map(|(field, _)| pod.fault(Place::Pod, &format!("/{field}"), format!("{field} is true")));
        of_pod.chain(of_containers).collect()
    },
    way_out: "remove each, so that the Pod shares no namespace with its node",
    replaces: None,
};

const PRIVILEGED: Control = Control {
    rule: "privileged",
    since: Version::OLDEST,
    severity: Severity::High,
    faults: |pod, _| {
        let privileged = pod.of_containers(|context| context.privileged).filter(|(_, value)| *value == Some(true));
        privileged.map(|(place, _)| pod.context_fault(place, "privileged", "is privileged")).collect()
    },
    way_out: "remove securityContext.privileged",
    replaces: None,
};

pub const CAPABILITIES: Control = Control {
    rule: "capabilities",
    since: Version::OLDEST,
    severity: Severity::High,
    faults: |pod, _| capabilities_beyond(DEFAULT_CAPABILITIES, pod),
    way_out: "remove each from securityContext.capabilities.add",
    replaces: None,
};

pub const HOST_PATH_VOLUMES: Control = Control {
    rule: "host-path-volumes",
    since: Version::OLDEST,
    severity: Severity::High,
    faults: |pod, _| {
        let of_host = pod.spec.all_volumes().filter(|(_, volume)| volume.types().any(|name| name == "hostPath"));
        of_host.map(|(place, _)| pod.fault(place, "/hostPath", format!("{place} is of type hostPath"))).collect()
    },
    way_out: "use an emptyDir or a persistentVolumeClaim",
    replaces: None,
};

const HOST_PORTS: Control = Control {
    rule: "host-ports",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| {
        let mut faults = Vec::new();
        for (place, container) in pod.spec.all_containers() {
            for (index, port) in container.ports.iter().enumerate() {
                let clause = match (port.host_port.unwrap_or(0), port.container_port.unwrap_or(0)) {
                    // The API server copies `containerPort` to `hostPort` before it evaluates a Pod.
                    (0, number @ 1..) if pod.spec.host_network == Some(true) => {
                        format!("{place} has host port {number} through hostNetwork")
                    }
                    (0, _) => continue,
                    (number, _) => format!("{place} has host port {number}"),
                };
                faults.push(pod.fault(place, &format!("/ports/{index}/hostPort"), clause));
            }
        }
        faults
    },
    way_out: "use a Service, and neither hostPort nor hostNetwork",
    replaces: None,
};

const HOST_PROBES: Control = Control {
    rule: "host-probes",
    since: Version::v1(34),
    severity: Severity::Medium,
    faults: |pod, _| {
        let mut faults = Vec::new();
        for (place, container) in pod.spec.all_containers() {
            for (name, field, handler) in handlers(container) {
                for (action, address) in [("httpGet", &handler.http_get), ("tcpSocket", &handler.tcp_socket)] {
                    if let Some(host) = address.as_ref().and_then(|address| non_empty(&address.host)) {
                        let clause = format!("{place} aims its {name} at {host}");
                        faults.push(pod.fault(place, &format!("/{field}/{action}/host"), clause));
                    }
                }
            }
        }
        faults
    },
    way_out: "remove `host`, which then is the Pod's own address",
    replaces: None,
};

const APPARMOR: Control = Control {
    rule: "apparmor",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| {
        let is_confined = |value: &str| matches!(value, "" | "runtime/default") || value.starts_with("localhost/");
        let profiles = pod.wherever_set(|context| context.app_armor_profile.as_ref());
        let mut faults = unconfined(pod, "AppArmor", "appArmorProfile", profiles);
        let mut containers = None;
        for (key, value) in &pod.annotations {
            if let Some(name) = key.strip_prefix(APPARMOR_ANNOTATION).filter(|_| !is_confined(value)) {
                let place = containers.get_or_insert_with(|| containers_by_name(pod)).get(name).copied();
                faults.push(pod.annotation_fault(place.unwrap_or(Place::Pod), key, value));
            }
        }
        faults
    },
    way_out: "remove each, or set securityContext.appArmorProfile.type to RuntimeDefault or Localhost in its place",
    replaces: None,
};

const SELINUX: Control = Control {
    rule: "selinux",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| selinux_beyond(&["container_t", "container_init_t", "container_kvm_t"], pod),
    way_out: "in securityContext.seLinuxOptions, set no user or role, and no type but container_t, container_init_t \
              or container_kvm_t",
    replaces: None,
};

const SELINUX_WITH_ENGINE_TYPE: Control = Control {
    since: Version::v1(31),
    faults: |pod, _| selinux_beyond(&["container_t", "container_init_t", "container_kvm_t", "container_engine_t"], pod),
    way_out: "in securityContext.seLinuxOptions, set no user or role, and no type but container_t, container_init_t, \
              container_kvm_t or container_engine_t",
    ..SELINUX
};

pub const PROC_MOUNT: Control = Control {
    rule: "proc-mount",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, version| if pod.has_user_namespace_exemption(version) { Vec::new() } else { custom_proc_mounts(pod) },
    way_out: "remove securityContext.procMount",
    replaces: None,
};

const SECCOMP_ANNOTATIONS: Control = Control {
    rule: "seccomp",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| {
        let is_confined =
            |value: &str| matches!(value, "runtime/default" | "docker/default") || value.starts_with("localhost/");
        let of_containers = pod.spec.all_containers().filter_map(|(place, container)| {
            Some((place, format!("{CONTAINER_SECCOMP_ANNOTATION}{}", container.name.as_deref()?)))
        });
        let keys = [(Place::Pod, POD_SECCOMP_ANNOTATION.to_owned())].into_iter().chain(of_containers);
        let faults = keys.filter_map(|(place, key)| {
            let value = pod.annotations.get(&key).filter(|value| !is_confined(value))?;
            Some(pod.annotation_fault(place, &key, value))
        });
        faults.collect()
    },
    way_out: "remove each, or set it to runtime/default or localhost/PROFILE",
    replaces: None,
};

pub const SECCOMP: Control = Control {
    rule: "seccomp",
    since: Version::v1(19),
    severity: Severity::Medium,
    faults: |pod, _| {
        unconfined(pod, "seccomp", "seccompProfile", pod.wherever_set(|context| context.seccomp_profile.as_ref()))
    },
    way_out: "set securityContext.seccompProfile.type to RuntimeDefault or Localhost",
    replaces: None,
};

const SYSCTLS: Control = Control {
    rule: "sysctls",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, version| {
        let is_safe = |name: &str| SAFE_SYSCTLS.iter().any(|&(safe, since)| safe == name && since <= version);
        let sysctls = pod.spec.security_context.iter().flat_map(|context| context.sysctls.iter());
        let names = sysctls.map(|sysctl| sysctl.name.as_deref().unwrap_or_default());
        let faults = names.enumerate().filter(|(_, name)| !is_safe(name)).map(|(index, name)| {
            pod.fault(
                Place::Pod,
                &format!("/securityContext/sysctls/{index}"),
                format!("`{name}` is not a safe sysctl"),
            )
        });
        faults.collect()
    },
    way_out: "remove each from securityContext.sysctls",
    replaces: None,
};

pub fn capabilities_beyond(allowed: &[&str], pod: &Pod<'_>) -> Vec<Fault> {
    let faults = pod.of_containers(|context| context.capabilities.as_ref()).filter_map(|(place, capabilities)| {
        let added = capabilities?.add.iter().map(String::as_str);
        let beyond: Vec<&str> = added.filter(|name| !allowed.contains(name)).collect();
        (!beyond.is_empty())
            .then(|| pod.context_fault(place, "capabilities/add", format!("adds {}", beyond.join(" and "))))
    });
    faults.collect()
}

pub fn custom_proc_mounts(pod: &Pod<'_>) -> Vec<Fault> {
    let mounts = pod.of_containers(|context| context.proc_mount.as_deref().filter(|mount| *mount != "Default"));
    let fault = |place, mount| pod.context_fault(place, "procMount", format!("has the procMount `{mount}`"));
    mounts.filter_map(|(place, mount)| Some(fault(place, mount?))).collect()
}

fn selinux_beyond(allowed_types: &[&str], pod: &Pod<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (place, options) in pod.wherever_set(|context| context.se_linux_options.as_ref()) {
        let custom_type = non_empty(&options.r#type).filter(|name| !allowed_types.contains(name));
        let fields = [("type", custom_type), ("user", non_empty(&options.user)), ("role", non_empty(&options.role))];
        for (field, value) in fields {
            if let Some(value) = value {
                let predicate = format!("has the SELinux {field} `{value}`");
                faults.push(pod.context_fault(place, &format!("seLinuxOptions/{field}"), predicate));
            }
        }
    }
    faults
}

/// `field` is the profile's key in a security context.
fn unconfined<'p>(
    pod: &Pod<'p>,
    mechanism: &str,
    field: &str,
    profiles: impl Iterator<Item = (Place<'p>, &'p Profile)>,
) -> Vec<Fault> {
    let faults = profiles.filter_map(|(place, profile)| {
        let clause = match non_empty(&profile.r#type) {
            Some("RuntimeDefault" | "Localhost") => return None,
            Some(other) => format!("{place} has the {mechanism} profile `{other}`"),
            None => format!("the {mechanism} profile of {place} has no type"),
        };
        Some(pod.fault(place, &format!("/securityContext/{field}/type"), clause))
    });
    faults.collect()
}

fn containers_by_name<'p>(pod: &Pod<'p>) -> BTreeMap<&'p str, Place<'p>> {
    pod.spec.all_containers().filter_map(|(place, _)| Some((place.container()?, place))).collect()
}

/// Each probe and lifecycle hook, with its name in a message and its path from the container.
fn handlers(container: &Container) -> impl Iterator<Item = (&'static str, &'static str, &Handler)> {
    let lifecycle = container.lifecycle.as_ref();
    let handlers = [
        ("livenessProbe", "livenessProbe", container.liveness_probe.as_ref()),
        ("readinessProbe", "readinessProbe", container.readiness_probe.as_ref()),
        ("startupProbe", "startupProbe", container.startup_probe.as_ref()),
        ("postStart hook", "lifecycle/postStart", lifecycle.and_then(|hooks| hooks.post_start.as_ref())),
        ("preStop hook", "lifecycle/preStop", lifecycle.and_then(|hooks| hooks.pre_stop.as_ref())),
    ];
    handlers.into_iter().filter_map(|(name, field, handler)| Some((name, field, handler?)))
}

fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
