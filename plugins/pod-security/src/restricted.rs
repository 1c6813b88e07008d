//! What the restricted standard adds to the baseline.

use kubehook_sdk::prelude::*;

use crate::baseline;
use crate::control::Control;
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
            Some(format!("{place} is of type {forbidden}"))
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
        unless_windows(pod, version, open.map(|(place, _)| format!("{place} can gain privileges")))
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
        let silent = pod.without(|context| context.run_as_non_root).map(|place| format!("{place} may run as root"));
        refusing.map(|(place, _)| format!("{place} sets runAsNonRoot to false")).chain(silent).collect()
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
        as_root.map(|(place, _)| format!("{place} runs as user 0")).collect()
    },
    way_out: "set securityContext.runAsUser to another user, or remove it",
    replaces: None,
};

const SECCOMP: Control = Control {
    faults: |pod, version| {
        let silent = pod.without(|context| context.seccomp_profile.as_ref());
        let silent = silent.map(|place| format!("{place} has no seccomp profile"));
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
        let keeping = drop_all.filter(|(_, all)| all.is_none()).map(|(place, _)| format!("{place} does not drop ALL"));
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
        writable.filter_map(|(place, mode)| Some(format!("{place} has the cgroup mountMode `{}`", mode?))).collect()
    },
    way_out: "set securityContext.cgroupOptions.mountMode to ReadOnly, or remove it",
    replaces: None,
};

/// For the controls whose fields a Windows Pod is not allowed to set.
fn unless_windows(pod: &Pod, version: Version, faults: impl Iterator<Item = String>) -> Vec<String> {
    if pod.has_windows_exemption(version) { Vec::new() } else { faults.collect() }
}
