// Package export_kubehook_plugin_mutation is the WIT's `mutation`, by the names that the generated exports call.
package export_kubehook_plugin_mutation

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/call"
	events "kubehook/internal/wit/kubehook_plugin_events"
	handlers "kubehook/internal/wit/kubehook_plugin_handlers"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

func OnMutate(event *events.Event, object *objects.Object) wit.Result[string, handlers.Failure] {
	var patch string
	return call.Answer(&patch, func() (err error) {
		patch, err = call.Plugin.OnMutate(call.HoldEvent(event), call.Hold(object))
		return err
	})
}
