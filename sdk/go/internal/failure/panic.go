package failure

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

const maxFrames = 32

// FromPanic returns an error with a recovered value and the stack that it came from. It must be called by the deferred
// function, while that stack is still there. The frames of the runtime and of the SDK are left out.
// A panic with [ErrPartial] stays permanent.
func FromPanic(value any) error {
	var message strings.Builder
	fmt.Fprintf(&message, "panic: %v", value)

	callers := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		root := frame.Function[:max(0, strings.IndexAny(frame.Function, "./"))]
		if root != "" && root != "runtime" && root != "kubehook" {
			fmt.Fprintf(&message, "\n%s\n    %s:%d", frame.Function, frame.File, frame.Line)
		}
	}
	if err, ok := value.(error); ok && errors.Is(err, ErrPartial) {
		return New(ErrPartial, message.String())
	}
	return errors.New(message.String())
}
