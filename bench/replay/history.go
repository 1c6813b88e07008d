package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
)

const (
	// The resourceVersion before the first change. It gives every version as many digits as its slot has.
	firstVersion = 100_000_000
	// Verdicts follow the change and not the Pod, so a client that skips or merges events gets them wrong.
	deniedEvery = 7
)

// history is the cluster: changes count from 1 and go round the Pods in a shuffled order. The first round creates them.
type history struct {
	pods int
	// The Pod at each place of a round, and the place of each Pod.
	order, places []int
	mutex         sync.Mutex
	now           moment
}

type moment struct {
	latest int
	// A watch or a list that stands before this change has expired.
	oldest int
	passed chan struct{}
}

func newHistory(pods int) *history {
	order := rand.New(rand.NewPCG(1, 0)).Perm(pods)
	places := make([]int, pods)
	for place, index := range order {
		places[index] = place
	}
	return &history{pods: pods, order: order, places: places, now: moment{latest: pods, passed: make(chan struct{})}}
}

func (h *history) current() moment {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.now
}

// advance makes changes. If it compacts too, no watch gets them, and clients have to list again.
func (h *history) advance(changes int, compact bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.now.latest += changes
	if compact {
		h.now.oldest = h.now.latest
	}
	close(h.now.passed)
	h.now.passed = make(chan struct{})
}

func (h *history) podOf(change int) int {
	return h.order[(change-1)%h.pods]
}

func (h *history) lastChangeOf(index, asOf int) int {
	return asOf - (asOf-1-h.places[index])%h.pods
}

// tally is what a client prints that has judged every change: its events, and the images that it denied.
func (h *history) tally() string {
	events := h.current().latest
	return fmt.Sprint(events, events/deniedEvery)
}
