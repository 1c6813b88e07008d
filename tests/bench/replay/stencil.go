package main

import (
	"math/rand/v2"
	"regexp"
)

var slotPattern = regexp.MustCompile(`\{(index|version|t|a|b|id|random)\}`)

// A stencil is an encoded Pod with slots in it. What fills a slot is as long as the slot's name with its braces, so
// every length in a protobuf message stays right, and encoding a Pod is little more than a copy.
type stencil struct {
	encoded []byte
	slots   [][]int
}

func newStencil(encoded []byte) stencil {
	return stencil{encoded, slotPattern.FindAllIndex(encoded, -1)}
}

// stamp appends the Pod at index, as the given change left it.
func (s stencil) stamp(out []byte, index, change int) []byte {
	out = append(out, s.encoded...)
	pod := out[len(out)-len(s.encoded):]
	random := rand.NewPCG(uint64(index), 0)
	for _, bounds := range s.slots {
		switch slot := pod[bounds[0]:bounds[1]]; string(slot) {
		case "{index}":
			fill(slot, uint64(index), 10)
		case "{version}":
			fill(slot, uint64(firstVersion+change), 10)
		case "{t}":
			fill(slot, uint64(index%100), 10)
		case "{a}":
			copy(slot, registryDomain(change, appDeniedEvery))
		case "{b}":
			copy(slot, registryDomain(change, proxyDeniedEvery))
		case "{id}", "{random}":
			fill(slot, random.Uint64(), 16)
		}
	}
	return out
}

func fill(slot []byte, number, base uint64) {
	for place := len(slot) - 1; place >= 0; place-- {
		slot[place] = "0123456789abcdef"[number%base]
		number /= base
	}
}

func registryDomain(change, deniedEvery int) string {
	if change%deniedEvery == 0 {
		return "org"
	}
	return "com"
}
