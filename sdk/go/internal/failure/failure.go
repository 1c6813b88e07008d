// Package failure makes the SDK's errors, and decides what the host hears of an error.
package failure

import (
	"errors"

	wit "go.bytecodealliance.org/pkg/wit/types"

	types "kubehook/internal/wit/kubehook_plugin_types"
)

// The reasons of a problem, which package kubehook documents.
var (
	ErrNotFound    = errors.New("not found")
	ErrConflict    = errors.New("conflict")
	ErrForbidden   = errors.New("forbidden")
	ErrInvalid     = Mark(errors.New("invalid"), true)
	ErrThrottled   = errors.New("throttled")
	ErrUnavailable = errors.New("unavailable")
)

// ErrPartial is the reason of a read of a part that an object lacks.
var ErrPartial = Mark(errors.New("partial object"), true)

type marked struct {
	error
	permanent bool
}

func (m *marked) Unwrap() error { return m.error }

// Mark says whether err is permanent, whatever it wraps. It leaves nil as it is.
func Mark(err error, permanent bool) error {
	if err == nil {
		return nil
	}
	return &marked{err, permanent}
}

// IsPermanent goes by the outermost mark.
func IsPermanent(err error) bool {
	mark, ok := errors.AsType[*marked](err)
	return ok && mark.permanent
}

type explained struct {
	reason  error
	message string
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.reason }

// New returns an error that reads as message alone, and wraps reason.
func New(reason error, message string) error {
	return &explained{reason, message}
}

// FromProblem returns the error for a refusal by the host.
func FromProblem(problem types.Problem) error {
	reason := ErrUnavailable
	switch problem.Reason {
	case "not-found":
		reason = ErrNotFound
	case "conflict":
		reason = ErrConflict
	case "forbidden":
		reason = ErrForbidden
	case "invalid":
		reason = ErrInvalid
	case "throttled":
		reason = ErrThrottled
	}
	return New(reason, problem.Message)
}

// Of returns the error in a result, or nil.
func Of[T any](result wit.Result[T, types.Problem]) error {
	if result.IsErr() {
		return FromProblem(result.Err())
	}
	return nil
}
