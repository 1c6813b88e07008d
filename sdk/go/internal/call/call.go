// Package call runs one call of the host, from the export to the plugin's handler and back.
package call

import (
	"runtime"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/failure"
	handlers "kubehook/internal/wit/kubehook_plugin_handlers"
)

// Outcome is how a call with no answer ends.
type Outcome = wit.Result[wit.Unit, handlers.Failure]

// Run is the whole of an export.
func Run(handler func() error) Outcome {
	return Answer(&wit.Unit{}, handler)
}

// Answer is like [Run], for a handler that fills in an answer.
func Answer[T any](answer *T, handler func() error) wit.Result[T, handlers.Failure] {
	abi.EnterExport()
	defer abi.LeaveExport()

	var result wit.Result[T, handlers.Failure]
	if failed, ok := attempt(handler); ok {
		result = wit.Ok[T, handlers.Failure](*answer)
	} else {
		result = wit.Err[T](failed)
	}
	// Nothing preempts a goroutine in WASM. Without a turn, the runtime's cleanups and timers would pile up for ever.
	runtime.Gosched()
	releaseHandles()
	return result
}

func attempt(handler func() error) (failed handlers.Failure, ok bool) {
	// This also covers the error's own methods, which panic on a nil pointer in an interface.
	defer func() {
		if value := recover(); value != nil {
			failed = describe(failure.FromPanic(value))
		}
	}()
	if err := handler(); err != nil {
		return describe(err), false
	}
	return failed, true
}

func describe(err error) handlers.Failure {
	message := abi.Text(failure.RedactURLs(err.Error()))
	if failure.IsPermanent(err) {
		return handlers.MakeFailurePermanent(message)
	}
	return handlers.MakeFailureRetry(message)
}
