// Package export_kubehook_plugin_hooks is the WIT's `hooks`, by the names that the generated exports call.
package export_kubehook_plugin_hooks

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	events "kubehook/internal/wit/kubehook_plugin_events"
	handlers "kubehook/internal/wit/kubehook_plugin_handlers"
	hooks "kubehook/internal/wit/kubehook_plugin_hooks"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

func OnTimer(name string) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnTimer(name) })
}

func OnFinalize(event *events.Event, object *objects.Object) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnFinalize(call.HoldEvent(event), call.Hold(object)) })
}

func OnConfigure(json string) call.Outcome {
	return call.Run(func() error { return call.Plugin.OnConfigure(json) })
}

func OnRequest(query string, headers []abi.Pair, body []byte) wit.Result[hooks.Response, handlers.Failure] {
	var response hooks.Response
	return call.Answer(&response, func() (err error) {
		response, err = call.Plugin.OnRequest(query, headers, body)
		return err
	})
}
