// Package codec is encoding/json with errors that are permanent, and that quote no value: it may be a secret.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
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

// Decode is [json.Unmarshal]. An error says that it cannot decode what.
func Decode(data []byte, into any, what string) error {
	return unfit(json.Unmarshal(data, into), what)
}

// DecodeStrictly is like [Decode], but refuses a key that a struct has no field for.
func DecodeStrictly(data []byte, into any, what string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return unfit(decoder.Decode(into), what)
}

func unfit(err error, what string) error {
	if err == nil {
		return nil
	}
	return failure.Mark(fmt.Errorf("cannot decode %s: %s", what, explain(err)), true)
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
	if quote := strings.IndexAny(message, "\"'`"); quote >= 0 && !strings.HasPrefix(message, "unknown field ") {
		return message[:quote] + "..."
	}
	return message
}
