package kubehook

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/codec"
	notations "kubehook/internal/wit/kubehook_plugin_notations"
)

// ParseQuantity returns a quantity in its base unit: 0.25 for "250m", and 1024 for "1Ki". A bad one is [ErrInvalid].
func ParseQuantity(text string) (float64, error) {
	return orInvalid(abi.Import(func() wit.Result[float64, string] { return notations.ParseQuantity(abi.Text(text)) }))
}

// SelectorText turns a label selector, as objects hold it, into the text that [Object.Matches] and [Selection] take.
// selector encodes as {matchLabels, matchExpressions}, or as a Service's plain map of labels. An empty one selects
// everything. Nil selects nothing, which no text can say, so it is [ErrInvalid].
func SelectorText(selector any) (string, error) {
	encoded, err := codec.Encode(selector)
	if err != nil {
		return "", err
	}
	return orInvalid(abi.Import(func() wit.Result[string, string] { return notations.SelectorText(encoded) }))
}
