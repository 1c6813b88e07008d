package kubehook

import (
	"time"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	"kubehook/internal/failure"
	events "kubehook/internal/wit/kubehook_plugin_events"
)

// DeleteReason is why an object has left a subscription.
type DeleteReason string

const (
	// ReasonDeleted means that the object no longer exists.
	ReasonDeleted DeleteReason = "deleted"
	// ReasonUnselected means that the object has changed, and no longer matches the subscription's selectors.
	ReasonUnselected DeleteReason = "unselected"
	// ReasonUnsubscribed means that the subscription or a grant has changed, and no longer covers the object.
	ReasonUnsubscribed DeleteReason = "unsubscribed"
)

// Event is the circumstances of a call. Its methods panic once that call has ended.
type Event call.Event

func (e *Event) live() *events.Event { return (*call.Event)(e).Handle() }

// Subscription returns the name of the subscription that the object belongs to.
func (e *Event) Subscription() string { return abi.Import(e.live().Subscription) }

// ID identifies the event, in the form of a UUID. A repeat has the same one, also after a restart or a failover.
func (e *Event) ID() string { return abi.Import(e.live().Id) }

// Initial reports whether this add is no news: the object was handled before a restart, or predates the subscription.
func (e *Event) Initial() bool { return e.live().Initial() }

// Merged reports whether this event stands for several changes, or may do so because a relist found it.
func (e *Event) Merged() bool { return e.live().Merged() }

// FinalStateUnknown reports whether the host inferred this delete, so that the object may have changed before it went.
func (e *Event) FinalStateUnknown() bool { return e.live().FinalStateUnknown() }

// DeleteReason returns why the object of a delete has left, and "" for any other event. With a selector on the
// subscription, it can cost one request.
func (e *Event) DeleteReason() (DeleteReason, error) {
	result := abi.Import(e.live().DeleteReason)
	if result.IsErr() {
		return "", failure.New(ErrUnavailable, result.Err())
	}
	switch reason := DeleteReason(result.Ok().SomeOr("")); reason {
	case "", ReasonDeleted, ReasonUnselected:
		return reason, nil
	default:
		return ReasonUnsubscribed, nil
	}
}

// Unsubscribed reports whether this is a delete with [ReasonUnsubscribed]. It never makes a request.
func (e *Event) Unsubscribed() bool { return e.live().Unsubscribed() }

// Cause returns why a resync came: "periodic", "requeue", "requested", "configuration", "lookup", "owned" or
// "reload". There may be more later. For any other event it is "".
func (e *Event) Cause() string { return abi.Import(e.live().Cause).SomeOr("") }

// Attempt returns 1, plus the number of calls in a row that have failed for this object.
func (e *Event) Attempt() int { return int(e.live().Attempt()) }

// StillExists asks the cluster whether the object exists now. In a delete, true means that it only left the
// subscription.
func (e *Event) StillExists() (bool, error) {
	result := abi.Import(e.live().StillExists)
	if result.IsErr() {
		return false, failure.New(ErrUnavailable, result.Err())
	}
	return result.Ok(), nil
}

// RequeueAfter has the object resynced after delay if this call succeeds, in place of any earlier such request.
func (e *Event) RequeueAfter(delay time.Duration) { e.live().RequeueAfter(abi.Milliseconds(delay)) }

// Report reports a finding on this call's object, and makes the plugin a policy. If the call succeeds, its findings
// replace the earlier ones. The object is evaluated again whenever a change matches what the call looked up in a cache.
func (e *Event) Report(finding Finding) {
	encoded := codec.MustEncode(finding)
	e.live().Report(encoded)
}
