package main

import "kubehook"

var config = struct{ Label string }{Label: "owner"}

func main() {
	kubehook.Register(kubehook.Plugin{
		Name:          "plugin-name",
		Subscriptions: []kubehook.Subscription{{APIVersion: "apps/v1", Kind: "Deployment"}},
		Config:        &config,
		OnChange:      requireLabel,
	})
}

func requireLabel(event *kubehook.Event, deployment *kubehook.Object) error {
	if _, ok := deployment.Label(config.Label); !ok {
		message := "no `" + config.Label + "` label"
		event.Report(kubehook.Finding{Rule: "owner-label", Result: kubehook.Fail, Message: message})
	}
	return nil
}
