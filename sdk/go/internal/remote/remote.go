// Package remote names objects for the host, and takes those that it returns.
package remote

import (
	"fmt"
	"iter"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	"kubehook/internal/failure"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
	reads "kubehook/internal/wit/kubehook_plugin_reads"
	types "kubehook/internal/wit/kubehook_plugin_types"
)

// The results of the bindings' reads and writes.
type (
	Written = wit.Result[*objects.Object, types.Problem]
	Found   = wit.Result[wit.Option[*objects.Object], types.Problem]
	Page    = wit.Result[reads.Page, types.Problem]
	Done    = wit.Result[wit.Unit, types.Problem]
)

// Key is a key as the host takes it.
func Key(key kubehook.Key) types.Key {
	converted := types.Key{Name: abi.Text(key.Name)}
	if key.Namespace != "" {
		converted.Namespace = wit.Some(abi.Text(key.Namespace))
	}
	return converted
}

// Target is a target as the host takes it.
func Target(target kubehook.Target) types.Target {
	key := Key(kubehook.Key{Namespace: target.Namespace, Name: target.Name})
	return types.Target{ApiVersion: abi.Text(target.APIVersion), Kind: abi.Text(target.Kind), Key: key}
}

// Selection is a selection as the host takes it.
func Selection(selection kubehook.Selection) string {
	// An index may file objects under the empty string.
	var value *string
	if selection.Index != "" || selection.Value != "" {
		value = &selection.Value
	}
	return codec.MustEncode(struct {
		Namespace     string  `json:"namespace,omitzero"`
		LabelSelector string  `json:"labelSelector,omitzero"`
		FieldSelector string  `json:"fieldSelector,omitzero"`
		Index         string  `json:"index,omitzero"`
		Value         *string `json:"value,omitzero"`
		Limit         int     `json:"limit,omitzero"`
	}{
		selection.Namespace, selection.LabelSelector, selection.FieldSelector,
		selection.Index, value, selection.PageSize,
	})
}

// Do calls a binding that returns nothing but a problem.
func Do(binding func() Done) error {
	return failure.Of(abi.Import(binding))
}

// Ask calls a binding that returns a value or a problem.
func Ask[T any](binding func() wit.Result[T, types.Problem]) (value T, err error) {
	result := abi.Import(binding)
	if err := failure.Of(result); err != nil {
		return value, err
	}
	return result.Ok(), nil
}

// Write calls a binding that returns an object.
func Write(binding func() Written) (*kubehook.Object, error) {
	written, err := Ask(binding)
	if err != nil {
		return nil, err
	}
	return hold(written), nil
}

// Get calls a binding that may find the wanted object.
func Get(wanted fmt.Stringer, binding func() Found) (*kubehook.Object, error) {
	result := abi.Import(binding)
	if err := failure.Of(result); err != nil {
		return nil, err
	}
	if result.Ok().IsNone() {
		return nil, failure.New(failure.ErrNotFound, wanted.String()+" was not found")
	}
	return hold(result.Ok().Some()), nil
}

// List yields the objects of page after page. The next is fetched only once the last is used up, and an error ends it.
func List(binding func(after wit.Option[string]) Page) iter.Seq2[*kubehook.Object, error] {
	return func(yield func(*kubehook.Object, error) bool) {
		var after wit.Option[string]
		for {
			result := abi.Import(func() Page { return binding(after) })
			if err := failure.Of(result); err != nil {
				yield(nil, err)
				return
			}
			// The whole page is held first, so that it is released even if the loop ends early.
			page := make([]*kubehook.Object, len(result.Ok().Objects))
			for i, handle := range result.Ok().Objects {
				page[i] = hold(handle)
			}
			for _, object := range page {
				if !yield(object, nil) {
					return
				}
			}
			if after = result.Ok().Next; after.IsNone() {
				return
			}
		}
	}
}

func hold(handle *objects.Object) *kubehook.Object {
	return (*kubehook.Object)(call.Hold(handle))
}
