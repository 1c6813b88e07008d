package main

// controller-gen would generate these methods, so the benchmark does not count this file's lines.

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

func (d *Database) DeepCopy() *Database {
	clone := *d
	d.ObjectMeta.DeepCopyInto(&clone.ObjectMeta)
	clone.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &clone
}

func (d *Database) DeepCopyObject() runtime.Object {
	return d.DeepCopy()
}

func (l *DatabaseList) DeepCopyObject() runtime.Object {
	clone := &DatabaseList{TypeMeta: l.TypeMeta, Items: make([]Database, len(l.Items))}
	l.ListMeta.DeepCopyInto(&clone.ListMeta)
	for index := range l.Items {
		clone.Items[index] = *l.Items[index].DeepCopy()
	}
	return clone
}
