package abi

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// Pair is a label, an annotation or a header.
type Pair = wit.Tuple2[string, string]

// Text makes a string fit for the host, which traps on one that is not UTF-8.
func Text(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// Bytes saves a copy of a string that the host has just allocated, and that nothing else refers to.
func Bytes(fresh string) []byte {
	return unsafe.Slice(unsafe.StringData(fresh), len(fresh))
}

// Milliseconds rounds up, so that only a duration that has run out is 0.
func Milliseconds(duration time.Duration) uint64 {
	if duration <= 0 {
		return 0
	}
	return uint64((duration-1)/time.Millisecond) + 1
}

// Pairs lists a map.
func Pairs(entries map[string]string) []Pair {
	pairs := make([]Pair, 0, len(entries))
	for key, value := range entries {
		pairs = append(pairs, Pair{F0: Text(key), F1: Text(value)})
	}
	return pairs
}

// Map is the reverse of [Pairs].
func Map(pairs []Pair) map[string]string {
	entries := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		entries[pair.F0] = pair.F1
	}
	return entries
}

// HeaderPairs lists headers by name, since a map's order would differ from run to run.
func HeaderPairs(header map[string][]string) []Pair {
	var pairs []Pair
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			pairs = append(pairs, Pair{F0: Text(name), F1: Text(value)})
		}
	}
	return pairs
}
