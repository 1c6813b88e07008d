#!/usr/bin/env python3
"""Reads an API server's OpenAPI v3 documents from stdin, as a JSON array, and prints the table of built-in types.

`make schemas` runs it. host/cluster/src/schema/built_in.rs reads the table, and describes its format.
"""

import json
import sys
from typing import Any

Schema = dict[str, Any]

# OpenAPI does not show whether the server keeps a zero value: that depends on whether the Go field is a pointer.
# The table drops an empty string that has no default, and keeps a zero or a false. These two lists are the exceptions.
DROPS_ZERO = {
    "apps.v1.DaemonSetSpec": "minReadySeconds",
    "apps.v1.DeploymentSpec": "minReadySeconds paused",
    "apps.v1.ReplicaSetSpec": "minReadySeconds",
    "apps.v1.StatefulSetSpec": "minReadySeconds",
    "core.v1.AWSElasticBlockStoreVolumeSource": "partition readOnly",
    "core.v1.AzureFilePersistentVolumeSource": "readOnly",
    "core.v1.AzureFileVolumeSource": "readOnly",
    "core.v1.CSIPersistentVolumeSource": "readOnly",
    "core.v1.CephFSPersistentVolumeSource": "readOnly",
    "core.v1.CephFSVolumeSource": "readOnly",
    "core.v1.CinderPersistentVolumeSource": "readOnly",
    "core.v1.CinderVolumeSource": "readOnly",
    "core.v1.ConfigMapEnvSource": "name",
    "core.v1.ConfigMapKeySelector": "name",
    "core.v1.ConfigMapProjection": "name",
    "core.v1.ConfigMapVolumeSource": "name",
    "core.v1.Container": "stdin stdinOnce tty",
    "core.v1.ContainerPort": "hostPort",
    "core.v1.EphemeralContainer": "stdin stdinOnce tty",
    "core.v1.Event": "count",
    "core.v1.EventSeries": "count",
    "core.v1.FCVolumeSource": "readOnly",
    "core.v1.FlexPersistentVolumeSource": "readOnly",
    "core.v1.FlexVolumeSource": "readOnly",
    "core.v1.GCEPersistentDiskVolumeSource": "partition readOnly",
    "core.v1.GlusterfsPersistentVolumeSource": "readOnly",
    "core.v1.GlusterfsVolumeSource": "readOnly",
    "core.v1.ISCSIPersistentVolumeSource": "chapAuthDiscovery chapAuthSession readOnly",
    "core.v1.ISCSIVolumeSource": "chapAuthDiscovery chapAuthSession readOnly",
    "core.v1.LocalObjectReference": "name",
    "core.v1.NFSVolumeSource": "readOnly",
    "core.v1.NodeSpec": "unschedulable",
    "core.v1.PersistentVolumeClaimVolumeSource": "readOnly",
    "core.v1.PodSpec": "hostIPC hostNetwork hostPID",
    "core.v1.PortworxVolumeSource": "readOnly",
    "core.v1.Probe": "failureThreshold initialDelaySeconds periodSeconds successThreshold timeoutSeconds",
    "core.v1.QuobyteVolumeSource": "readOnly",
    "core.v1.RBDPersistentVolumeSource": "readOnly",
    "core.v1.RBDVolumeSource": "readOnly",
    "core.v1.ReplicationControllerSpec": "minReadySeconds",
    "core.v1.ScaleIOPersistentVolumeSource": "readOnly sslEnabled",
    "core.v1.ScaleIOVolumeSource": "readOnly sslEnabled",
    "core.v1.SecretEnvSource": "name",
    "core.v1.SecretKeySelector": "name",
    "core.v1.SecretProjection": "name",
    "core.v1.ServicePort": "nodePort",
    "core.v1.ServiceSpec": "healthCheckNodePort publishNotReadyAddresses",
    "core.v1.StorageOSPersistentVolumeSource": "readOnly",
    "core.v1.StorageOSVolumeSource": "readOnly",
    "core.v1.VolumeMount": "readOnly",
    "events.v1.Event": "deprecatedCount",
    "flowcontrol.v1.ResourcePolicyRule": "clusterScope",
    "networking.v1.ServiceBackendPort": "number",
    "resource.v1.DeviceSubRequest": "count",
    "resource.v1.ExactDeviceRequest": "count",
    "scheduling.v1.PriorityClass": "globalDefault",
    "apiextensions.v1.CustomResourceColumnDefinition": "priority",
    "apiextensions.v1.CustomResourceDefinitionSpec": "preserveUnknownFields",
    "apiextensions.v1.CustomResourceDefinitionVersion": "deprecated",
    "apiextensions.v1.JSONSchemaProps": (
        "exclusiveMaximum exclusiveMinimum nullable uniqueItems "
        "x-kubernetes-embedded-resource x-kubernetes-int-or-string"
    ),
    "meta.v1.ObjectMeta": "generation",
}
KEEPS_EMPTY = {
    "admissionregistration.v1.MatchResources": "matchPolicy",
    "admissionregistration.v1.MutatingWebhook": "failurePolicy matchPolicy reinvocationPolicy sideEffects",
    "admissionregistration.v1.NamedRuleWithOperations": "scope",
    "admissionregistration.v1.ParamRef": "parameterNotFoundAction",
    "admissionregistration.v1.RuleWithOperations": "scope",
    "admissionregistration.v1.ServiceReference": "path",
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": "failurePolicy",
    "admissionregistration.v1.ValidatingWebhook": "failurePolicy matchPolicy sideEffects",
    "admissionregistration.v1.Validation": "reason",
    "admissionregistration.v1.WebhookClientConfig": "url",
    "autoscaling.v2.HPAScalingRules": "selectPolicy",
    "batch.v1.CronJobSpec": "timeZone",
    "batch.v1.JobSpec": "completionMode managedBy podReplacementPolicy",
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": "containerName",
    "batch.v1.SuccessPolicyRule": "succeededIndexes",
    "coordination.v1.LeaseSpec": "holderIdentity preferredHolder strategy",
    "core.v1.AppArmorProfile": "localhostProfile",
    "core.v1.AzureDiskVolumeSource": "cachingMode fsType kind",
    "core.v1.AzureFilePersistentVolumeSource": "secretNamespace",
    "core.v1.CSIVolumeSource": "fsType",
    "core.v1.ClusterTrustBundleProjection": "name signerName",
    "core.v1.Container": "restartPolicy",
    "core.v1.EndpointAddress": "nodeName",
    "core.v1.EndpointPort": "appProtocol",
    "core.v1.EphemeralContainer": "restartPolicy",
    "core.v1.GlusterfsPersistentVolumeSource": "endpointsNamespace",
    "core.v1.HostPathVolumeSource": "type",
    "core.v1.ISCSIPersistentVolumeSource": "initiatorName",
    "core.v1.ISCSIVolumeSource": "initiatorName",
    "core.v1.Lifecycle": "stopSignal",
    "core.v1.LocalVolumeSource": "fsType",
    "core.v1.PersistentVolumeClaimSpec": "storageClassName volumeAttributesClassName volumeMode",
    "core.v1.PersistentVolumeSpec": "volumeAttributesClassName volumeMode",
    "core.v1.PodDNSConfigOption": "value",
    "core.v1.PodResourceClaim": "resourceClaimName resourceClaimTemplateName",
    "core.v1.PodSecurityContext": "fsGroupChangePolicy seLinuxChangePolicy supplementalGroupsPolicy",
    "core.v1.PodSpec": "hostnameOverride preemptionPolicy runtimeClassName",
    "core.v1.SeccompProfile": "localhostProfile",
    "core.v1.SecurityContext": "procMount",
    "core.v1.ServicePort": "appProtocol",
    "core.v1.ServiceSpec": "internalTrafficPolicy ipFamilyPolicy loadBalancerClass trafficDistribution",
    "core.v1.TopologySpreadConstraint": "nodeAffinityPolicy nodeTaintsPolicy",
    "core.v1.TypedLocalObjectReference": "apiGroup",
    "core.v1.TypedObjectReference": "apiGroup namespace",
    "core.v1.VolumeMount": "mountPropagation recursiveReadOnly",
    "core.v1.WindowsSecurityContextOptions": "gmsaCredentialSpec gmsaCredentialSpecName runAsUserName",
    "discovery.v1.Endpoint": "hostname nodeName zone",
    "discovery.v1.EndpointPort": "appProtocol name protocol",
    "networking.v1.HTTPIngressPath": "pathType",
    "networking.v1.IngressClassParametersReference": "apiGroup namespace scope",
    "networking.v1.IngressSpec": "ingressClassName",
    "networking.v1.NetworkPolicyPort": "protocol",
    "policy.v1.PodDisruptionBudgetSpec": "unhealthyPodEvictionPolicy",
    "resource.v1.Device": "nodeName",
    "resource.v1.DeviceAttribute": "string version",
    "resource.v1.DeviceClassSpec": "extendedResourceName",
    "resource.v1.DeviceConstraint": "distinctAttribute matchAttribute",
    "resource.v1.ResourceSliceSpec": "nodeName",
    "scheduling.v1.PriorityClass": "preemptionPolicy",
    "storage.v1.CSIDriverSpec": "fsGroupPolicy",
    "storage.v1.StorageClass": "reclaimPolicy volumeBindingMode",
    "storage.v1.VolumeAttachmentSource": "persistentVolumeName",
    "apiextensions.v1.CustomResourceDefinitionVersion": "deprecationWarning",
    "apiextensions.v1.CustomResourceSubresourceScale": "labelSelectorPath",
    "apiextensions.v1.JSONSchemaProps": "$ref x-kubernetes-list-type x-kubernetes-map-type",
    "apiextensions.v1.ServiceReference": "path",
    "apiextensions.v1.ValidationRule": "reason",
    "apiextensions.v1.WebhookClientConfig": "url",
}

SCALARS = {"boolean": "bool", "number": "number", "string": "string"}
# The types that have a JSON form of their own.
SPECIAL = {"Quantity": "quantity", "IntOrString": "int-or-string", "Time": "string", "MicroTime": "string"}


def short(name: str) -> str:
    """Returns a type's group, version and name, such as `core.v1.Pod`."""
    return ".".join(name.split(".")[-3:])


class Table:
    def __init__(self, schemas: dict[str, Schema]) -> None:
        self.schemas = schemas
        self.types: dict[str, str] = {}

    def type_of(self, schema: Schema) -> str:
        """Returns the notation of a type, and adds the types that it refers to."""
        reference = schema.get("allOf", [schema])[0].get("$ref")
        if reference:
            return self.add(reference.split("/")[-1])
        if schema["type"] == "array":
            return "[]" + self.type_of(schema["items"])
        if schema["type"] == "object":
            return "{}" + self.type_of(schema["additionalProperties"])
        if schema["type"] == "integer":
            return str(schema["format"])
        return "bytes" if schema.get("format") == "byte" else SCALARS[schema["type"]]

    def add(self, name: str) -> str:
        schema = self.schemas[name]
        if "properties" not in schema:
            return SPECIAL.get(name.split(".")[-1], "any")
        if short(name) not in self.types:
            # A type can contain itself.
            self.types[short(name)] = ""
            self.types[short(name)] = " ".join(self.field(name, field) for field in sorted(schema["properties"]))
        return short(name)

    def field(self, owner: str, name: str) -> str:
        schema = self.schemas[owner]
        field = schema["properties"][name]
        notation = self.type_of(field)
        default = field.get("default")
        is_required = name in schema.get("required", [])
        is_listed = name in DROPS_ZERO.get(short(owner), "").split()
        is_plain_string = field.get("type") == "string" and default != "" and not (is_required and default is None)
        drops_zero = is_listed or is_plain_string and name not in KEEPS_EMPTY.get(short(owner), "").split()
        # The server refuses most objects that lack a required field, and a status is not made up.
        is_status = name == "status" and "x-kubernetes-group-version-kind" in schema
        has_default = default is not None and (bool(default) or not (is_required or is_status or drops_zero))
        mark = "?" if drops_zero or notation.startswith(("[]", "{}")) else ""
        return f"{name}:{notation}{mark}" + (f"={json.dumps(default)}" if has_default else "")


def main() -> None:
    schemas: dict[str, Schema] = {}
    for document in json.load(sys.stdin):
        schemas.update(document["components"]["schemas"])
    table = Table(schemas)
    kinds = []
    for name, schema in schemas.items():
        for kind in schema.get("x-kubernetes-group-version-kind", []) if f"{name}List" in schemas else []:
            api_version = f"{kind['group']}/{kind['version']}".lstrip("/")
            kinds.append(f"{api_version}/{kind['kind']} {table.add(name)}")
    for owner, names in [*DROPS_ZERO.items(), *KEEPS_EMPTY.items()]:
        for name in names.split():
            if f" {name}:" not in f" {table.types.get(owner, '')}":
                sys.exit(f"the server has no field {name} in {owner}; remove it from {sys.argv[0]}")
    print("# Generated by `make schemas`. Do not edit.")
    print(*sorted(kinds), "", sep="\n")
    print(*(f"{name} {fields}" for name, fields in sorted(table.types.items())), sep="\n")


if __name__ == "__main__":
    main()
