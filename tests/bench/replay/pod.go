package main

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
	"conditions": "type", "containers": "name", "env": "name", "ownerReferences": "uid", "podIPs": "ip",
	"ports": "containerPort", "volumeMounts": "mountPath", "volumes": "name",
}

type fields = map[string]any

// modelPod is pod.yaml, with the managedFields that its controller and its kubelet would leave.
func modelPod() *corev1.Pod {
	var pod corev1.Pod
	check(yaml.UnmarshalStrict(podYAML, &pod))
	entry := func(manager, subresource string, written fields) metav1.ManagedFieldsEntry {
		var plain any
		check(json.Unmarshal(must(json.Marshal(written)), &plain))
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
			Time: &pod.CreationTimestamp, Subresource: subresource,
			FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: must(json.Marshal(fieldSet("", plain)))},
		}
	}
	metadata := metav1.ObjectMeta{
		GenerateName: pod.GenerateName, Labels: pod.Labels, Annotations: pod.Annotations,
		OwnerReferences: pod.OwnerReferences,
	}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{
		entry("kube-controller-manager", "", fields{"metadata": metadata, "spec": pod.Spec}),
		entry("kubelet", "status", fields{"status": pod.Status}),
	}
	return &pod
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
				set["k:"+string(must(json.Marshal(fields{key: item.(fields)[key]})))] = fieldSet("item", item)
			}
		}
	}
	if len(set) > 0 && name != "" {
		set["."] = fields{}
	}
	return set
}
