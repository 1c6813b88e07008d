// Package state has keys and values that outlive reloads and timeouts. They end with the host's process, unless the
// plugin sets DurableState. Calls that run at the same time share them.
//
// Values are stored as JSON, so that a version in another language can read them.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/codec"
	state "kubehook/internal/wit/kubehook_plugin_state"
)

// Get decodes the value of a key. If there is none, it leaves into alone and returns false.
func Get(key string, into any) (found bool, err error) {
	value := load(key)
	if value.IsNone() {
		return false, nil
	}
	return true, codec.DecodeOther(value.Some(), into, "the state at `"+key+"`")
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

// CompareAndSwap sets a key to value only if it now has expected, and reports whether it did. In both, nil stands for
// no such key. Values are compared as JSON, whatever its spacing and the order of its keys. It fails as [Set] does.
func CompareAndSwap(key string, expected, value any) (swapped bool, err error) {
	before, err := encodeOptional(expected)
	if err != nil {
		return false, err
	}
	after, err := encodeOptional(value)
	if err != nil {
		return false, err
	}
	// The host compares bytes, and another type or language may have written the same value with other bytes.
	if stored := load(key); stored.IsSome() && before.IsSome() && sameJSON(stored.Some(), before.Some()) {
		before = stored
	}
	result := abi.Import(func() wit.Result[bool, string] { return state.CompareAndSwap(abi.Text(key), before, after) })
	if result.IsErr() {
		return false, errors.New(result.Err())
	}
	return result.Ok(), nil
}

// Delete removes a key, if it is there.
func Delete(key string) {
	state.Delete(abi.Text(key))
}

// Keys returns the keys that start with prefix, sorted.
func Keys(prefix string) []string {
	return abi.Import(func() []string { return state.Keys(abi.Text(prefix)) })
}

func load(key string) wit.Option[[]byte] {
	return abi.Import(func() wit.Option[[]byte] { return state.Get(abi.Text(key)) })
}

func encodeOptional(value any) (wit.Option[[]byte], error) {
	if value == nil {
		return wit.None[[]byte](), nil
	}
	encoded, err := codec.Encode(value)
	return wit.Some([]byte(encoded)), err
}

func sameJSON(first, second []byte) bool {
	decode := func(data []byte) (value any, ok bool) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		// A float64 cannot tell large integers apart.
		decoder.UseNumber()
		err := decoder.Decode(&value)
		return value, err == nil
	}
	firstValue, firstOK := decode(first)
	secondValue, secondOK := decode(second)
	return firstOK && secondOK && reflect.DeepEqual(firstValue, secondValue)
}
