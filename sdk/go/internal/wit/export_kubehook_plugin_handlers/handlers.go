// Package export_kubehook_plugin_handlers is the WIT's `handlers`, by the names that the generated exports call.
package export_kubehook_plugin_handlers

import (
	"kubehook/internal/abi"
	"kubehook/internal/call"
	events "kubehook/internal/wit/kubehook_plugin_events"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

func Manifest() string {
	abi.EnterExport()
	defer abi.LeaveExport()
	if call.RunMain() != nil {
		// A manifest cannot fail, so it is left to Init to say what is wrong.
		return `{"name": "unregistered"}`
	}
	return call.Plugin.Manifest()
}

func Init(config string) call.Outcome {
	return call.Run(func() error {
		if err := call.RunMain(); err != nil {
			return err
		}
		return call.Plugin.Init(config)
	})
}

func OnAdd(event *events.Event, object *objects.Object) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnAdd(call.HoldEvent(event), call.Hold(object)) })
}

func OnUpdate(event *events.Event, old, object *objects.Object) call.Outcome {
	return call.Run(func() error {
		return call.Plugin.OnUpdate(call.HoldEvent(event), call.Hold(old), call.Hold(object))
	})
}

func OnDelete(event *events.Event, object *objects.Object) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnDelete(call.HoldEvent(event), call.Hold(object)) })
}

func OnResync(event *events.Event, object *objects.Object) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnResync(call.HoldEvent(event), call.Hold(object)) })
}

func OnSynced() call.Outcome {
	return call.Run(call.Plugin.OnSynced)
}
