package call

import (
	"runtime"
	"sync"
	"weak"

	events "kubehook/internal/wit/kubehook_plugin_events"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

const (
	// The host allows 10,000 objects at a time, and a page brings up to 1,000 at once.
	firstSweepAt = 8000
	// A plugin that really keeps that many should not pay a collection for each further one.
	sweepInterval = 500
)

// Object is an object of the running call.
type Object struct{ handle *objects.Object }

// Event is the event of the running call.
type Event struct{ handle *events.Event }

var (
	// Other goroutines get a turn whenever one waits for the collector.
	holding sync.Mutex

	heldEvent   *Event
	heldObjects []*Object
	nextSweepAt = firstSweepAt
)

// HoldEvent keeps an event until the call ends.
func HoldEvent(handle *events.Event) *Event {
	heldEvent = &Event{handle}
	return heldEvent
}

// Hold keeps an object until the call ends, or until the plugin can no longer reach it.
func Hold(handle *objects.Object) *Object {
	holding.Lock()
	defer holding.Unlock()
	if len(heldObjects) >= nextSweepAt {
		releaseUnreachable()
	}
	object := &Object{handle}
	heldObjects = append(heldObjects, object)
	return object
}

// Handle panics where the host would trap.
func (o *Object) Handle() *objects.Object {
	if o.handle == nil {
		panic("kubehook: an Object was used after its call ended; keep its Key, or what you decoded from it")
	}
	return o.handle
}

// Handle panics where the host would trap.
func (e *Event) Handle() *events.Event {
	if e.handle == nil {
		panic("kubehook: an Event was used after its call ended")
	}
	return e.handle
}

func releaseHandles() {
	holding.Lock()
	defer holding.Unlock()
	if heldEvent != nil {
		heldEvent.handle.Drop()
		heldEvent.handle, heldEvent = nil, nil
	}
	for _, object := range heldObjects {
		object.handle.Drop()
		object.handle = nil
	}
	clear(heldObjects)
	heldObjects, nextSweepAt = heldObjects[:0], firstSweepAt
}

// releaseUnreachable asks the collector which objects the plugin has let go of. Handles take too little of Go's memory
// to bring a collection about by themselves.
func releaseUnreachable() {
	type candidate struct {
		object weak.Pointer[Object]
		handle *objects.Object
	}
	candidates := make([]candidate, len(heldObjects))
	for i, object := range heldObjects {
		candidates[i] = candidate{weak.Make(object), object.handle}
	}
	clear(heldObjects)
	heldObjects = heldObjects[:0]

	runtime.GC()
	for _, candidate := range candidates {
		if object := candidate.object.Value(); object != nil {
			heldObjects = append(heldObjects, object)
		} else {
			candidate.handle.Drop()
		}
	}
	nextSweepAt = max(firstSweepAt, len(heldObjects)+sweepInterval)
}
