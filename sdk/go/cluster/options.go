package cluster

import (
	"maps"
	"math"
	"time"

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

// Subresource sends an apply or a patch to a subresource, such as "scale", which has a grant of its own.
func Subresource(name string) Option { return Option{map[string]any{"subresource": name}} }

// Status is [Subresource] for "status".
func Status() Option { return Subresource("status") }

// WithoutForce has an apply fail as [kubehook.ErrConflict] where another manager has set a field.
func WithoutForce() Option { return Option{map[string]any{"force": false}} }

// Orphan has a delete leave the objects that this one owns.
func Orphan() Option { return Option{map[string]any{"orphan": true}} }

// Foreground has a delete keep the object until those that it owns have gone.
func Foreground() Option { return Option{map[string]any{"foreground": true}} }

// GracePeriod is how long a deleted or evicted Pod has to stop.
func GracePeriod(period time.Duration) Option {
	return Option{map[string]any{"gracePeriodSeconds": seconds(period)}}
}

// seconds rounds up, so that a short duration does not become 0, which has a meaning of its own.
func seconds(duration time.Duration) int64 {
	return int64(math.Ceil(duration.Seconds()))
}

func encodeOptions(options []Option) string {
	keys := map[string]any{}
	for _, option := range options {
		maps.Copy(keys, option.keys)
	}
	return codec.MustEncode(keys)
}
