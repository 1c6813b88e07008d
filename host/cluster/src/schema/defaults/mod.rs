//! The defaults of Kubernetes 1.34 that its OpenAPI documents lack.
//!
//! They follow `pkg/apis/*/v1/defaults.go`, and the `PrepareForCreate` methods under `pkg/registry`. An object may
//! hold values of any type, so each function leaves alone what it cannot read.
//!
//! `tests/e2e/schemas` compares generated objects with a real server's dry run, and lists the fields that only the
//! server sets. The server also converts times to UTC, and drops a field whose feature gate is off.

mod fields;
mod new_pods;
mod others;
mod pods;
mod workloads;

use serde_json::Value;

pub use self::others::cpu_metric;
use super::types::{Defaulter, Fields};

const CONTAINER: &str = r#"{"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}"#;
const FILE_MODE: &str = r#"{"defaultMode": 420}"#;
const TCP: &str = r#"{"protocol": "TCP"}"#;
const HTTPS_PORT: &str = r#"{"port": 443}"#;
const EVERY_SCOPE: &str = r#"{"scope": "*"}"#;
const EMPTY_VALUE: &str = r#"{"value": ""}"#;

/// The defaults that depend on nothing, by type.
pub const CONSTANTS: &[(&str, &str)] = &[
    (
        "admissionregistration.v1.MatchResources",
        r#"{"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}"#,
    ),
    (
        "admissionregistration.v1.MutatingWebhook",
        r#"{"failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
            "timeoutSeconds": 10, "reinvocationPolicy": "Never"}"#,
    ),
    ("admissionregistration.v1.NamedRuleWithOperations", EVERY_SCOPE),
    ("admissionregistration.v1.RuleWithOperations", EVERY_SCOPE),
    ("admissionregistration.v1.ServiceReference", HTTPS_PORT),
    ("admissionregistration.v1.ValidatingAdmissionPolicySpec", r#"{"failurePolicy": "Fail"}"#),
    (
        "admissionregistration.v1.ValidatingWebhook",
        r#"{"failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
            "timeoutSeconds": 10}"#,
    ),
    ("apiextensions.v1.CustomResourceDefinitionSpec", r#"{"conversion": {"strategy": "None"}}"#),
    ("apiextensions.v1.ServiceReference", HTTPS_PORT),
    ("apiregistration.v1.ServiceReference", HTTPS_PORT),
    ("apps.v1.DaemonSetSpec", r#"{"revisionHistoryLimit": 10}"#),
    ("apps.v1.DeploymentSpec", r#"{"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600}"#),
    ("apps.v1.ReplicaSetSpec", r#"{"replicas": 1}"#),
    ("apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy", r#"{"whenDeleted": "Retain", "whenScaled": "Retain"}"#),
    (
        "apps.v1.StatefulSetSpec",
        r#"{"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady",
            "persistentVolumeClaimRetentionPolicy": {}}"#,
    ),
    ("autoscaling.v1.HorizontalPodAutoscalerSpec", r#"{"minReplicas": 1, "targetCPUUtilizationPercentage": 80}"#),
    (
        "batch.v1.CronJobSpec",
        r#"{"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3,
            "failedJobsHistoryLimit": 1}"#,
    ),
    ("batch.v1.PodFailurePolicyOnPodConditionsPattern", r#"{"status": "True"}"#),
    ("core.v1.ConfigMapVolumeSource", FILE_MODE),
    ("core.v1.Container", CONTAINER),
    ("core.v1.DownwardAPIVolumeSource", FILE_MODE),
    ("core.v1.EndpointPort", TCP),
    ("core.v1.EphemeralContainer", CONTAINER),
    ("core.v1.HTTPGetAction", r#"{"path": "/", "scheme": "HTTP"}"#),
    ("core.v1.HTTPHeader", EMPTY_VALUE),
    ("core.v1.HostPathVolumeSource", r#"{"type": ""}"#),
    ("core.v1.ObjectFieldSelector", r#"{"apiVersion": "v1"}"#),
    ("core.v1.PersistentVolumeClaimSpec", r#"{"volumeMode": "Filesystem"}"#),
    ("core.v1.PersistentVolumeSpec", r#"{"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"}"#),
    (
        "core.v1.PodSpec",
        r#"{"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "securityContext": {}, "terminationGracePeriodSeconds": 30}"#,
    ),
    ("core.v1.Probe", r#"{"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}"#),
    ("core.v1.ProjectedVolumeSource", FILE_MODE),
    ("core.v1.ResourceFieldSelector", r#"{"divisor": "0"}"#),
    ("core.v1.Secret", r#"{"type": "Opaque"}"#),
    ("core.v1.SecretVolumeSource", FILE_MODE),
    ("core.v1.ServiceAccountTokenProjection", r#"{"expirationSeconds": 3600}"#),
    ("core.v1.ServiceSpec", r#"{"type": "ClusterIP", "sessionAffinity": "None"}"#),
    ("core.v1.Sysctl", EMPTY_VALUE),
    ("discovery.v1.EndpointPort", r#"{"name": "", "protocol": "TCP"}"#),
    ("flowcontrol.v1.ExemptPriorityLevelConfiguration", r#"{"nominalConcurrencyShares": 0, "lendablePercent": 0}"#),
    ("flowcontrol.v1.FlowSchemaSpec", r#"{"matchingPrecedence": 1000}"#),
    ("flowcontrol.v1.LimitedPriorityLevelConfiguration", r#"{"nominalConcurrencyShares": 30, "lendablePercent": 0}"#),
    ("flowcontrol.v1.QueuingConfiguration", r#"{"handSize": 8, "queues": 64, "queueLengthLimit": 50}"#),
    ("networking.v1.IngressClassParametersReference", r#"{"scope": "Cluster"}"#),
    ("networking.v1.NetworkPolicyPort", TCP),
    ("scheduling.v1.PriorityClass", r#"{"preemptionPolicy": "PreemptLowerPriority", "value": 0}"#),
    (
        "storage.v1.CSIDriverSpec",
        r#"{"attachRequired": true, "podInfoOnMount": false, "storageCapacity": false, "requiresRepublish": false,
            "seLinuxMount": false, "fsGroupPolicy": "ReadWriteOnceWithFSType", "volumeLifecycleModes": ["Persistent"]}"#,
    ),
    ("storage.v1.StorageClass", r#"{"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}"#),
];

/// The functions that set the other defaults, by type.
pub const DEFAULTERS: &[(&str, Defaulter)] = &[
    ("apiextensions.v1.CustomResourceDefinitionNames", others::definition_names),
    ("apps.v1.DaemonSetUpdateStrategy", workloads::daemon_set_strategy),
    ("apps.v1.DeploymentStrategy", workloads::deployment_strategy),
    ("apps.v1.StatefulSetUpdateStrategy", workloads::stateful_set_strategy),
    ("autoscaling.v2.HorizontalPodAutoscalerSpec", others::autoscaler),
    ("batch.v1.Job", workloads::job),
    ("core.v1.Container", pods::container),
    ("core.v1.EphemeralContainer", pods::container),
    ("core.v1.ImageVolumeSource", pods::image_volume),
    ("core.v1.LimitRangeItem", others::limit_range_item),
    ("core.v1.Namespace", others::namespace),
    ("core.v1.PersistentVolume", others::pending),
    ("core.v1.PersistentVolumeClaim", others::claim),
    ("core.v1.Pod", pods::pod),
    ("core.v1.PodSpec", pods::pod_spec),
    ("core.v1.ReplicationController", workloads::replication_controller),
    ("core.v1.ServicePort", others::service_port),
    ("core.v1.ServiceSpec", others::service),
    ("core.v1.Volume", pods::volume),
    ("networking.v1.NetworkPolicySpec", others::network_policy),
    ("rbac.v1.RoleRef", others::role_reference),
    ("rbac.v1.Subject", others::subject),
    ("resource.v1.DeviceSubRequest", others::device_request),
    ("resource.v1.ExactDeviceRequest", others::device_request),
];

/// A type's constant defaults, as a JSON object.
pub fn constants(type_name: &str) -> &'static str {
    CONSTANTS.iter().find(|(name, _)| *name == type_name).map_or("{}", |(_, constants)| constants)
}

pub fn defaulter(type_name: &str) -> Option<Defaulter> {
    DEFAULTERS.iter().find(|(name, _)| *name == type_name).map(|(_, defaulter)| *defaulter)
}

/// Sets the fields that an API server sets only in a new object of a built-in kind. It runs before the kind's defaulter.
pub fn on_create(object: &mut Fields) {
    match object.get("kind").and_then(Value::as_str) {
        Some("Job") => workloads::new_job(object),
        Some("Namespace") => others::new_namespace(object),
        Some("PersistentVolumeClaim") => others::new_claim(object),
        Some("Pod") => new_pods::prepare(object),
        _ => {}
    }
}
