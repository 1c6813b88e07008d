package cluster

import (
	"maps"

	"kubehook"
	"kubehook/internal/codec"
)

// Option is a precondition or an option of a write.
//
// A write to the object of the running call has its UID by default, so it cannot bring that object back.
type Option struct{ keys map[string]any }

// IfUnchanged writes only if the object is still exactly seen, by UID and version.
func IfUnchanged(seen *kubehook.Object) Option {
	return Option{map[string]any{"uid": seen.UID(), "resourceVersion": seen.ResourceVersion()}}
}

// IfUID writes only if the object has this UID, and is otherwise [kubehook.ErrNotFound].
func IfUID(uid string) Option { return Option{map[string]any{"uid": uid}} }

// IfResourceVersion writes only if the object has this version, and is otherwise [kubehook.ErrConflict].
func IfResourceVersion(version string) Option {
	return Option{map[string]any{"resourceVersion": version}}
}

// Status sends an apply or a patch to the status subresource, which has a grant of its own.
func Status() Option { return Option{map[string]any{"subresource": "status"}} }

// WithoutForce has an apply fail as [kubehook.ErrConflict] where another manager has set a field.
func WithoutForce() Option { return Option{map[string]any{"force": false}} }

// Orphan has a delete leave the objects that this one owns.
func Orphan() Option { return Option{map[string]any{"orphan": true}} }

func encodeOptions(options []Option) string {
	keys := map[string]any{}
	for _, option := range options {
		maps.Copy(keys, option.keys)
	}
	return codec.MustEncode(keys)
}
