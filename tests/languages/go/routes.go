package main

import (
	"fmt"

	"kubehook"
)

var routes = map[string]kubehook.Handlers{
	"LimitRange":  {OnAdd: printAs("add by kind"), OnDelete: printAs("delete by kind")},
	"PodTemplate": {OnMutate: setHostname},
	"named":       {OnChange: printAs("change by name"), OnFinalize: printAs("finalize by name")},
}

func printAs(handler string) func(*kubehook.Event, *kubehook.Object) error {
	return func(_ *kubehook.Event, object *kubehook.Object) error {
		fmt.Println(handler, object)
		return nil
	}
}

func setHostname(_ *kubehook.Event, object *kubehook.Object) (kubehook.Patch, error) {
	if object.Name() == "unchanged" {
		return kubehook.Patch{}, nil
	}
	type template struct {
		Spec map[string]any `json:"spec"`
	}
	type podTemplate struct {
		Template template `json:"template"`
	}
	return kubehook.Edit(object, func(edited *podTemplate) error {
		edited.Template.Spec["hostname"] = "web"
		return nil
	})
}
