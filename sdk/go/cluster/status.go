package cluster

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	"kubehook/internal/remote"
	types "kubehook/internal/wit/kubehook_plugin_types"
	writes "kubehook/internal/wit/kubehook_plugin_writes"
)

// MergeStatus merges fields into the object's status, and writes only if that changes it. Each entry of "conditions"
// replaces the one of its type, and the others stay. It needs patch on the subresource status.
func MergeStatus(object *kubehook.Object, fields any) (changed bool, err error) {
	encoded, err := codec.Encode(fields)
	if err != nil {
		return false, err
	}
	handle := (*call.Object)(object).Handle()
	return remote.Ask(func() wit.Result[bool, types.Problem] { return writes.MergeStatus(handle, encoded) })
}

// SetCondition is [MergeStatus] for one condition.
func SetCondition(object *kubehook.Object, condition kubehook.Condition) (changed bool, err error) {
	return MergeStatus(object, map[string]any{"conditions": []kubehook.Condition{condition}})
}
