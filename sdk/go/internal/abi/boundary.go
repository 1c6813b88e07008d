// Package abi keeps the rules of the component model, of which Go's runtime knows nothing.
//
// The host hands over a string or a list by calling back into Go's allocator, and tidies up after an export by calling
// back too. Any import called from there is a trap. Yet an allocation may start the garbage collector, which reads the
// clock and lets other goroutines run. So the goroutine is pinned to its processor, which holds off both, whenever the
// host may call back: during an import, and from the end of one export to the start of the next.
package abi

import (
	_ "unsafe" // For go:linkname.

	witruntime "go.bytecodealliance.org/pkg/wit/runtime"
)

var betweenExports bool

// Import calls one function of the bindings. Nothing in it may block or panic.
func Import[T any](binding func() T) T {
	procPin()
	result := binding()
	resume()
	return result
}

// EnterExport must come first in every export.
func EnterExport() {
	if betweenExports {
		betweenExports = false
		resume()
	}
}

// LeaveExport must come last in every export.
func LeaveExport() {
	procPin()
	betweenExports = true
}

func resume() {
	// The bindings hold on to all that the host allocated until they are told that Go has its own pointers to it.
	witruntime.Unpin()
	procUnpin()
	// What was allocated meanwhile could not start a collection, and may be nearly all that a plugin allocates.
	gcStart(heapTrigger{})
}

// heapTrigger is the runtime's gcTrigger. Its zero value starts a collection only if the heap has reached its goal.
type heapTrigger struct {
	_ int
	_ int64
	_ uint32
}

//go:linkname gcStart runtime.gcStart
func gcStart(heapTrigger)

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
