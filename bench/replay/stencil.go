package main

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	hexDigits = "0123456789abcdef"
	nodeCount = 2000
	timeSlots = 4
	// The Pods were created in the 30 days from this Unix time on.
	firstSecond = 1_790_000_000
	ageSeconds  = 30 * 24 * 60 * 60
)

var slotPattern = regexp.MustCompile(`\{(index|version|a|id|random|vol|node|host-|podIP)\}`)

// timeSlot is the time that stands for one of the moments of a Pod's start.
func timeSlot(moment int) metav1.Time {
	return metav1.Unix(int64(firstSecond-1-moment), 0)
}

// A stencil is an encoded Pod with slots in it. What fills a slot is as long as the slot, so every length in a
// protobuf message stays right, and encoding a Pod is little more than a copy.
type stencil struct {
	wire    encoding
	encoded []byte
	slots   [][]int
	// The offsets of each timeSlot.
	times [timeSlots][]int
}

func newStencil(wire encoding, encoded []byte) stencil {
	s := stencil{wire: wire, encoded: encoded, slots: slotPattern.FindAllIndex(encoded, -1)}
	for moment := range timeSlots {
		slot := wire.appendTime(nil, timeSlot(moment).Time)
		for offset := range encoded {
			if bytes.HasPrefix(encoded[offset:], slot) {
				s.times[moment] = append(s.times[moment], offset)
			}
		}
	}
	return s
}

// stamp appends the Pod at index, as the given change left it.
func (s stencil) stamp(out []byte, index, change int) []byte {
	out = append(out, s.encoded...)
	pod := out[len(out)-len(s.encoded):]
	random := rand.NewPCG(uint64(index), 0)
	node := random.Uint64() % nodeCount
	address := random.Uint64()
	volume := random.Uint64()
	second := firstSecond + random.Uint64()%ageSeconds
	for _, offsets := range s.times {
		var buffer [32]byte
		encoded := s.wire.appendTime(buffer[:0], time.Unix(int64(second), 0))
		for _, offset := range offsets {
			copy(pod[offset:], encoded)
		}
		second += random.Uint64() % 40
	}
	for _, bounds := range s.slots {
		switch slot := pod[bounds[0]:bounds[1]]; string(slot) {
		case "{index}":
			fill(slot, uint64(index), 10)
		case "{version}":
			fill(slot, uint64(firstVersion+change), 10)
		case "{a}":
			copy(slot, registryDomain(change))
		case "{id}", "{random}":
			fill(slot, random.Uint64(), 16)
		case "{vol}":
			fill(slot, volume, 16)
		case "{node}":
			fill(slot, node, 10)
		case "{host-}":
			fillAddress(slot, node)
		case "{podIP}":
			fillAddress(slot, address)
		}
	}
	return out
}

func fill(slot []byte, number, base uint64) {
	for place := len(slot) - 1; place >= 0; place-- {
		slot[place] = hexDigits[number%base]
		number /= base
	}
}

// fillAddress writes the last two parts of an IPv4 address, with three digits each.
func fillAddress(slot []byte, number uint64) {
	fill(slot[:3], 100+number/150%150, 10)
	slot[3] = '.'
	fill(slot[4:], 100+number%150, 10)
}

func registryDomain(change int) string {
	if change%deniedEvery == 0 {
		return "org"
	}
	return "com"
}
