package main

import (
	"fmt"

	"kubehook"
)

var routes = map[string]kubehook.Handlers{
	"LimitRange": {OnAdd: printAs("add by kind"), OnDelete: printAs("delete by kind")},
	"named":      {OnChange: printAs("change by name"), OnFinalize: printAs("finalize by name")},
}

func printAs(handler string) func(*kubehook.Event, *kubehook.Object) error {
	return func(_ *kubehook.Event, object *kubehook.Object) error {
		fmt.Println(handler, object)
		return nil
	}
}
