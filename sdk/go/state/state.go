// Package state has keys and values that outlive reloads and timeouts. They end with the host's process, unless the
// plugin sets DurableState.
//
// Values are stored as JSON, so that a version in another language can read them.
package state

import (
	"errors"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/codec"
	state "kubehook/internal/wit/kubehook_plugin_state"
)

// Get decodes the value of a key. If there is none, it leaves into alone and returns false. A value that does not fit
// is a permanent error.
func Get(key string, into any) (found bool, err error) {
	value := abi.Import(func() wit.Option[[]byte] { return state.Get(abi.Text(key)) })
	if value.IsNone() {
		return false, nil
	}
	return true, codec.Decode(value.Some(), into, "the state at `"+key+"`")
}

// Set sets a key at once, however the call ends. It fails if the state would grow past its limit.
func Set(key string, value any) error {
	encoded, err := codec.Encode(value)
	if err != nil {
		return err
	}
	result := abi.Import(func() wit.Result[wit.Unit, string] { return state.Set(abi.Text(key), []byte(encoded)) })
	if result.IsErr() {
		return errors.New(result.Err())
	}
	return nil
}

// Delete removes a key, if it is there.
func Delete(key string) {
	state.Delete(abi.Text(key))
}

// Keys returns the keys that start with prefix, sorted.
func Keys(prefix string) []string {
	return abi.Import(func() []string { return state.Keys(abi.Text(prefix)) })
}
