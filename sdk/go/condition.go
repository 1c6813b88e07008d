package kubehook

import (
	"time"

	"kubehook/internal/abi"
	"kubehook/internal/codec"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

// Condition is an entry of status.conditions.
type Condition struct {
	// Type is, for example, "Ready".
	Type   string          `json:"type"`
	Status ConditionStatus `json:"status"`
	// Reason is one word, such as "Provisioned".
	Reason string `json:"reason,omitzero"`
	// Message is for a person.
	Message string `json:"message,omitzero"`
	// ObservedGeneration and LastTransitionTime are set by the host when a plugin writes the condition.
	ObservedGeneration int64     `json:"observedGeneration,omitzero"`
	LastTransitionTime time.Time `json:"lastTransitionTime,omitzero"`
}

// ConditionStatus is whether a condition holds.
type ConditionStatus string

// The statuses of a condition.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// Condition returns the entry of status.conditions that has this type, and whether it is there.
func (o *Object) Condition(conditionType string) (condition Condition, found bool, err error) {
	if err := o.require("/status/conditions"); err != nil {
		return condition, false, err
	}
	entry := ask(o, (*objects.Object).Condition, conditionType)
	if entry.IsNone() {
		return condition, false, nil
	}
	err = codec.Decode(abi.Bytes(entry.Some()), &condition, "the condition `"+conditionType+"`")
	return condition, true, err
}
