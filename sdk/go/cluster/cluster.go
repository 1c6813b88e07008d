// Package cluster makes requests to the cluster. Each needs a grant, and none works in Init or OnConfigure.
//
// A body is anything that encoding/json takes, and JSON that you already have is a [encoding/json.RawMessage]. Without
// a grant for get, the object that a write returns is partial: it has only its names, UID and version.
package cluster

import (
	"iter"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	"kubehook/internal/remote"
	reads "kubehook/internal/wit/kubehook_plugin_reads"
	writes "kubehook/internal/wit/kubehook_plugin_writes"
)

// URL returns the API server's URL. Unlike the rest, it needs no grant and works anywhere.
func URL() string {
	return abi.Import(reads.ClusterUrl)
}

// Get returns one object as it is now, or [kubehook.ErrNotFound]. It needs get.
func Get(target kubehook.Target) (*kubehook.Object, error) {
	return remote.Get(target, func() remote.Found { return reads.Live(remote.Target(target)) })
}

// List yields the selected objects, with one request for each page. An error ends it. It needs list, and gives only
// what that covers.
func List(apiVersion, kind string, selection kubehook.Selection) iter.Seq2[*kubehook.Object, error] {
	encoded := remote.Selection(selection)
	return remote.List(func(after wit.Option[string]) remote.Page {
		return reads.LivePage(abi.Text(apiVersion), abi.Text(kind), encoded, after)
	})
}

// Create creates an object, which may have a generateName. It needs create.
func Create(object any) (*kubehook.Object, error) {
	return write(object, nil, func(body, _ string) remote.Written { return writes.Create(body) })
}

// Apply is server-side apply, which takes fields from other managers. It needs patch, and without a UID create too.
func Apply(object any, options ...Option) (*kubehook.Object, error) {
	return write(object, options, writes.Apply)
}

// MergePatch sends a JSON merge patch, in which null removes a field. It needs patch.
func MergePatch(target kubehook.Target, patch any, options ...Option) (*kubehook.Object, error) {
	return write(patch, options, func(body, options string) remote.Written {
		return writes.MergePatch(remote.Target(target), body, options)
	})
}

// JSONPatch sends a JSON patch, which is an array of operations. It needs patch.
func JSONPatch(target kubehook.Target, operations any, options ...Option) (*kubehook.Object, error) {
	return write(operations, options, func(body, options string) remote.Written {
		return writes.JsonPatch(remote.Target(target), body, options)
	})
}

// StrategicMergePatch sends a patch that merges lists such as containers by their keys. It needs patch. For a custom
// resource it is [kubehook.ErrInvalid].
func StrategicMergePatch(target kubehook.Target, patch any, options ...Option) (*kubehook.Object, error) {
	return write(patch, options, func(body, options string) remote.Written {
		return writes.StrategicMergePatch(remote.Target(target), body, options)
	})
}

// Delete deletes an object, and in the background those that it owns. It needs delete.
func Delete(target kubehook.Target, options ...Option) error {
	encoded := encodeOptions(options)
	return remote.Do(func() remote.Done { return writes.Delete(remote.Target(target), encoded) })
}

// RecordEvent records a Kubernetes Event that `kubectl describe` shows. reason is one word, such as "Rolled".
// It needs create on v1 Event. With patch too, a repeat only raises the count.
func RecordEvent(about *kubehook.Object, reason, message string) error {
	return record(about, false, reason, message)
}

// RecordWarning is like [RecordEvent], with the type Warning.
func RecordWarning(about *kubehook.Object, reason, message string) error {
	return record(about, true, reason, message)
}

func record(about *kubehook.Object, warning bool, reason, message string) error {
	handle := (*call.Object)(about).Handle()
	return remote.Do(func() remote.Done {
		return writes.RecordEvent(handle, warning, abi.Text(reason), abi.Text(message))
	})
}

func write(body any, options []Option, binding func(body, options string) remote.Written) (*kubehook.Object, error) {
	encodedBody, err := codec.Encode(body)
	if err != nil {
		return nil, err
	}
	encodedOptions := encodeOptions(options)
	return remote.Write(func() remote.Written { return binding(encodedBody, encodedOptions) })
}
