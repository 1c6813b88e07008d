package kubehook

import (
	"fmt"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	subscriptions "kubehook/internal/wit/kubehook_plugin_subscriptions"
)

// Handlers take the events of one kind or one subscription. Each field works as the one of its name in [Plugin].
type Handlers struct {
	OnChange   func(event *Event, object *Object) error
	OnAdd      func(event *Event, object *Object) error
	OnUpdate   func(event *Event, old, object *Object) error
	OnResync   func(event *Event, object *Object) error
	OnDelete   func(event *Event, object *Object) error
	OnFinalize func(event *Event, object *Object) error
	OnMutate   func(event *Event, object *Object) (Patch, error)
}

// handlersFor chooses by the subscription's name first, and then by the kind.
func (p *Plugin) handlersFor(subscription, kind string) Handlers {
	if handlers, ok := p.For[subscription]; ok {
		return handlers
	}
	if handlers, ok := p.For[kind]; ok {
		return handlers
	}
	return p.defaultHandlers()
}

func (p *Plugin) defaultHandlers() Handlers {
	return Handlers{p.OnChange, p.OnAdd, p.OnUpdate, p.OnResync, p.OnDelete, p.OnFinalize, p.OnMutate}
}

// handlersOf spares a plugin with no For two calls to the host for each event.
func (p *Plugin) handlersOf(event *Event, object *Object) Handlers {
	if len(p.For) == 0 {
		return p.defaultHandlers()
	}
	return p.handlersFor(event.Subscription(), object.Kind())
}

// route makes an export of a method of Handlers.
func (p *Plugin) route(method func(Handlers, *Event, *Object) error) func(*call.Event, *call.Object) error {
	return func(heldEvent *call.Event, heldObject *call.Object) error {
		event, object := (*Event)(heldEvent), (*Object)(heldObject)
		return method(p.handlersOf(event, object), event, object)
	}
}

func (p *Plugin) routeUpdate(heldEvent *call.Event, old, heldObject *call.Object) error {
	event, object := (*Event)(heldEvent), (*Object)(heldObject)
	return p.handlersOf(event, object).update(event, (*Object)(old), object)
}

// checkFinalizers fails if the host would release objects with nothing cleaned up.
func (p *Plugin) checkFinalizers() error {
	for _, own := range abi.Import(subscriptions.Current) {
		if own.Finalizer && p.handlersFor(own.Name, own.Kind).OnFinalize == nil {
			return noFinalizeHandler(own.Name)
		}
	}
	return nil
}

func noFinalizeHandler(subscription string) error {
	return Permanent(fmt.Errorf("subscription `%s` has a finalizer, but the plugin has no finalize handler\n"+
		"set OnFinalize, or set `finalizer: false` and run `kubehook release`", subscription))
}

func (h Handlers) add(event *Event, object *Object) error {
	switch {
	case h.OnAdd != nil:
		return h.OnAdd(event, object)
	case h.OnChange != nil:
		return h.OnChange(event, object)
	default:
		return nil
	}
}

func (h Handlers) update(event *Event, old, object *Object) error {
	if h.OnUpdate == nil {
		return h.change(event, object)
	}
	return h.OnUpdate(event, old, object)
}

func (h Handlers) resync(event *Event, object *Object) error {
	if h.OnResync == nil {
		return h.change(event, object)
	}
	return h.OnResync(event, object)
}

// change takes an update or a resync that has no handler of its own. In a policy, doing nothing would clear the
// findings, so OnAdd takes it if OnChange is nil.
func (h Handlers) change(event *Event, object *Object) error {
	switch {
	case h.OnChange != nil:
		return h.OnChange(event, object)
	case h.OnAdd != nil && event.live().Reevaluation():
		return h.OnAdd(event, object)
	default:
		return nil
	}
}

func (h Handlers) delete(event *Event, object *Object) error {
	if h.OnDelete == nil {
		return nil
	}
	return h.OnDelete(event, object)
}

func (h Handlers) finalize(event *Event, object *Object) error {
	if h.OnFinalize == nil {
		return noFinalizeHandler(event.Subscription())
	}
	return h.OnFinalize(event, object)
}
