// Package modelpod has the Pod that the benchmark's loads are made from.
package modelpod

import (
	_ "embed"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

//go:embed pod.yaml
var podYAML []byte

// The field that names an item, in each list that server-side apply merges item by item.
var mergeKeys = map[string]string{
	"conditions": "type", "containers": "name", "env": "name", "initContainers": "name", "ownerReferences": "uid",
	"podIPs": "ip", "ports": "containerPort", "volumeMounts": "mountPath", "volumes": "name",
}

type fields = map[string]any

// Running is pod.yaml, with the managedFields that its controller and its kubelet would leave.
func Running() *corev1.Pod {
	var pod corev1.Pod
	check(yaml.UnmarshalStrict(podYAML, &pod))
	SetManagedFields(&pod)
	return &pod
}

// SetManagedFields gives pod the entries that its controller and its kubelet would leave.
func SetManagedFields(pod *corev1.Pod) {
	pod.ManagedFields = []metav1.ManagedFieldsEntry{
		ControllerFields(pod),
		entry(pod, "kubelet", "status", fields{"status": pod.Status}),
	}
}

// ControllerFields is the entry of managedFields that a ReplicaSet leaves when it creates pod.
func ControllerFields(pod *corev1.Pod) metav1.ManagedFieldsEntry {
	metadata := metav1.ObjectMeta{
		GenerateName: pod.GenerateName, Labels: pod.Labels, Annotations: pod.Annotations,
		OwnerReferences: pod.OwnerReferences,
	}
	return entry(pod, "kube-controller-manager", "", fields{"metadata": metadata, "spec": pod.Spec})
}

func entry(pod *corev1.Pod, manager, subresource string, written fields) metav1.ManagedFieldsEntry {
	var plain any
	check(json.Unmarshal(encode(written), &plain))
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
		Time: &pod.CreationTimestamp, Subresource: subresource,
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: encode(fieldSet("", plain))},
	}
}

// fieldSet lists what is in the value of the field called name, in the FieldsV1 format.
func fieldSet(name string, value any) fields {
	set := fields{}
	switch value := value.(type) {
	case fields:
		for field, child := range value {
			set["f:"+field] = fieldSet(field, child)
		}
	case []any:
		if key, merges := mergeKeys[name]; merges {
			for _, item := range value {
				set["k:"+string(encode(fields{key: item.(fields)[key]}))] = fieldSet("item", item)
			}
		}
	}
	if len(set) > 0 && name != "" {
		set["."] = fields{}
	}
	return set
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	check(err)
	return encoded
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
