// Checks every container's image, and prints its tally after each `every` events.
package main

import (
	"fmt"
	"strings"

	"kubehook"
)

var (
	config         struct{ Every int }
	events, denied int
)

func main() {
	kubehook.Register(kubehook.Plugin{
		Name:          "image-check",
		Subscriptions: []kubehook.Subscription{{APIVersion: "v1", Kind: "Pod"}},
		Config:        &config,
		OnChange:      checkImages,
	})
}

func checkImages(_ *kubehook.Event, pod *kubehook.Object) error {
	var images []string
	if _, err := pod.Field("/spec/containers/*/image", &images); err != nil {
		return err
	}
	for _, image := range images {
		if !strings.HasPrefix(image, "registry.example.com/") {
			denied++
		}
	}
	if events++; events%config.Every == 0 {
		fmt.Println(events, denied)
	}
	return nil
}
