package main

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              DatabaseSpec   `json:"spec"`
	Status            DatabaseStatus `json:"status,omitzero"`
}

type DatabaseSpec struct {
	Image string `json:"image"`
}

type DatabaseStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Database `json:"items"`
}
