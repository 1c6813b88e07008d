// Package codec is encoding/json with errors that quote no value: it may be a secret.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"kubehook/internal/abi"
	"kubehook/internal/failure"
)

// Encode returns the JSON of a value that the plugin gave.
func Encode(value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", failure.New(failure.ErrInvalid, "cannot encode JSON: "+explain(err))
	}
	return abi.Text(string(encoded)), nil
}

// MustEncode returns the JSON of one of the SDK's own types, all of which have one.
func MustEncode(value any) string {
	encoded, err := Encode(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode is [json.Unmarshal] for a Kubernetes object, or a part of one. An error is permanent, and names what.
func Decode(data []byte, into any, what string) error {
	return failure.Mark(DecodeOther(data, into, what), true)
}

// DecodeOther is like [Decode] for any other JSON, which may differ the next time. An error is retried.
func DecodeOther(data []byte, into any, what string) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("cannot decode %s: %s", what, explain(err))
	}
	return nil
}

// DecodeConfig is like [Decode] for `config`, and refuses a key that a struct has no field for.
func DecodeConfig(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return failure.Mark(errors.New("cannot decode `config`: "+explain(err)), true)
	}
	return nil
}

func explain(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ")
		if mismatch.Field != "" {
			found += " at " + mismatch.Field
		}
		return fmt.Sprintf("found %s, expected %s", found, mismatch.Type)
	}
	message := strings.TrimPrefix(err.Error(), "json: ")
	if quoted, ok := strings.CutPrefix(message, "unknown field "); ok {
		if key, err := strconv.Unquote(quoted); err == nil {
			return "unknown key `" + key + "`"
		}
	}
	if quote := strings.IndexAny(message, "\"'`"); quote >= 0 {
		return message[:quote] + "..."
	}
	return message
}
