//! What the restricted standard adds to the baseline.

use kubehook_sdk::prelude::*;
use kubehook_workloads::Location;

use crate::baseline;
use crate::control::{Control, Fault};
use crate::pod::Pod;
use crate::version::Version;

pub const CONTROLS: &[Control] = &[
    VOLUME_TYPES,
    PRIVILEGE_ESCALATION,
    RUN_AS_NON_ROOT,
    RUN_AS_USER,
    SECCOMP,
    CAPABILITIES,
    PROC_MOUNT,
    CGROUP_OPTIONS,
];

const ALLOWED_VOLUMES: &[&str] = &[
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

const VOLUME_TYPES: Control = Control {
    rule: "volume-types",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| {
        let faults = pod.spec.all_volumes().filter_map(|(place, volume)| {
            let forbidden = volume.types().find(|name| !ALLOWED_VOLUMES.contains(name))?;
            let Location { field, .. } = Location::entry("", forbidden);
            Some(pod.fault(place, &field, format!("{place} is of type {forbidden}")))
        });
        faults.collect()
    },
    way_out: "use a persistentVolumeClaim, or a configMap, csi, downwardAPI, emptyDir, ephemeral, image, projected or \
              secret volume",
    replaces: Some(&baseline::HOST_PATH_VOLUMES),
};

const PRIVILEGE_ESCALATION: Control = Control {
    rule: "privilege-escalation",
    since: Version::v1(8),
    severity: Severity::Medium,
    faults: |pod, version| {
        let open = pod.of_containers(|context| context.allow_privilege_escalation).filter(|(_, is)| *is != Some(false));
        let faults = open.map(|(place, _)| pod.context_fault(place, "allowPrivilegeEscalation", "can gain privileges"));
        unless_windows(pod, version, faults)
    },
    way_out: "set securityContext.allowPrivilegeEscalation to false in each",
    replaces: None,
};

const RUN_AS_NON_ROOT: Control = Control {
    rule: "run-as-non-root",
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, version| {
        if pod.has_user_namespace_exemption(version) {
            return Vec::new();
        }
        let refusing = pod.wherever_set(|context| context.run_as_non_root).filter(|&(_, is_on)| !is_on);
        let silent = pod.without(|context| context.run_as_non_root).map(|place| (place, "may run as root"));
        let faults = refusing.map(|(place, _)| (place, "sets runAsNonRoot to false")).chain(silent);
        faults.map(|(place, predicate)| pod.context_fault(place, "runAsNonRoot", predicate)).collect()
    },
    way_out: "set securityContext.runAsNonRoot to true, for the Pod or in each container",
    replaces: None,
};

const RUN_AS_USER: Control = Control {
    rule: "run-as-user",
    since: Version::v1(23),
    severity: Severity::Medium,
    faults: |pod, version| {
        if pod.has_user_namespace_exemption(version) {
            return Vec::new();
        }
        let as_root = pod.wherever_set(|context| context.run_as_user).filter(|&(_, user)| user == 0);
        as_root.map(|(place, _)| pod.context_fault(place, "runAsUser", "runs as user 0")).collect()
    },
    way_out: "set securityContext.runAsUser to another user, or remove it",
    replaces: None,
};

const SECCOMP: Control = Control {
    faults: |pod, version| {
        let silent = pod.without(|context| context.seccomp_profile.as_ref());
        let silent = silent.map(|place| pod.context_fault(place, "seccompProfile", "has no seccomp profile"));
        unless_windows(pod, version, (baseline::SECCOMP.faults)(pod, version).into_iter().chain(silent))
    },
    replaces: Some(&baseline::SECCOMP),
    ..baseline::SECCOMP
};

const CAPABILITIES: Control = Control {
    rule: "capabilities",
    since: Version::v1(22),
    severity: Severity::Medium,
    faults: |pod, version| {
        let drop_all =
            pod.of_containers(|context| context.capabilities.as_ref()?.drop.iter().find(|name| *name == "ALL"));
        let keeping = drop_all.filter(|(_, all)| all.is_none());
        let keeping = keeping.map(|(place, _)| pod.context_fault(place, "capabilities/drop", "does not drop ALL"));
        unless_windows(
            pod,
            version,
            baseline::capabilities_beyond(&["NET_BIND_SERVICE"], pod).into_iter().chain(keeping),
        )
    },
    way_out: "in securityContext.capabilities, set drop to [ALL] and add nothing but NET_BIND_SERVICE",
    replaces: Some(&baseline::CAPABILITIES),
};

/// A user namespace is no exemption at this level.
const PROC_MOUNT: Control = Control {
    faults: |pod, _| baseline::custom_proc_mounts(pod),
    replaces: Some(&baseline::PROC_MOUNT),
    ..baseline::PROC_MOUNT
};

const CGROUP_OPTIONS: Control = Control {
    rule: "cgroup-options",
    // The field is new in 1.38, whose API server checks it at every version.
    since: Version::OLDEST,
    severity: Severity::Medium,
    faults: |pod, _| {
        let modes = pod.of_containers(|context| context.cgroup_options.as_ref()?.mount_mode.as_deref());
        let writable = modes.filter(|(_, mode)| *mode != Some("ReadOnly"));
        let faults = writable.filter_map(|(place, mode)| {
            Some(pod.context_fault(place, "cgroupOptions/mountMode", format!("has the cgroup mountMode `{}`", mode?)))
        });
        faults.collect()
    },
    way_out: "set securityContext.cgroupOptions.mountMode to ReadOnly, or remove it",
    replaces: None,
};

/// For the controls whose fields a Windows Pod is not allowed to set.
fn unless_windows(pod: &Pod<'_>, version: Version, faults: impl Iterator<Item = Fault>) -> Vec<Fault> {
    if pod.has_windows_exemption(version) { Vec::new() } else { faults.collect() }
}
