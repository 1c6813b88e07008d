package kubehook

import "kubehook/internal/failure"

// Why the host or the cluster did not do what was asked. Test for them with [errors.Is].
var (
	// ErrNotFound means that there is no such object or kind, or that the object has another UID.
	ErrNotFound = failure.ErrNotFound
	// ErrConflict means that the object exists already or has changed, or that another manager has set the field.
	ErrConflict = failure.ErrConflict
	// ErrForbidden means that the plugin's grants, RBAC, a quota or an admission policy refused it.
	ErrForbidden = failure.ErrForbidden
	// ErrInvalid means that the request is wrong as it stands. It is permanent.
	ErrInvalid = failure.ErrInvalid
	// ErrThrottled means that the plugin's writes keep triggering it, so the host holds this one back.
	ErrThrottled = failure.ErrThrottled
	// ErrUnavailable means that there was no answer, or that a cache has not synced. A write may still have been made.
	ErrUnavailable = failure.ErrUnavailable
)

// ErrPartial means that the plugin read a part that a partial [Object] lacks. It is permanent, also in a panic.
var ErrPartial = failure.ErrPartial

// Permanent wraps an error that calling again would not help with. The host logs and counts it, and goes on.
// Permanent(nil) is nil.
func Permanent(err error) error {
	return failure.Mark(err, true)
}

// Retry wraps an error so that the call is repeated even if the error is permanent. Retry(nil) is nil.
func Retry(err error) error {
	return failure.Mark(err, false)
}

// IsPermanent reports whether the host would give up on a call that returned err. Of the errors that err wraps,
// the outermost one that says either way decides. These are permanent: a [Permanent] error, [ErrInvalid], [ErrPartial],
// an HTTP request that is not granted, and `config` or a Kubernetes object that does not fit its type. So is an error
// of outbound.CheckStatus, except for 408, 429 and 5xx. A response or a value in state that cannot be decoded is
// retried.
func IsPermanent(err error) bool {
	return failure.IsPermanent(err)
}
