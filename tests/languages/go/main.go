// Quirks runs what is particular to Go: the quirk that a ConfigMap is named after.
package main

import (
	"fmt"
	"time"

	"kubehook"
)

var config struct {
	Port  uint8
	Since time.Time
}

type quirk = func(*kubehook.Event, *kubehook.Object) error

var quirks = map[string]quirk{
	"nil-map":      writeToNilMap,
	"nil-error":    returnNilPointer,
	"marks":        markErrors,
	"unfit":        decodeUnfitField,
	"keep":         keep,
	"stale-object": useKeptObject,
	"stale-event":  useKeptEvent,
	"not-utf8":     sendBrokenText,
	"log":          logAtEveryLevel,
	"dependency":   useDependency,
	"many-objects": goThroughManyObjects,
	"large-reads":  readLargeValues,
	"busy":         readAmongGoroutines,
	"sleep":        waitForGoroutines,
	"leave-timer":  leaveTimer,
	"stray-panic":  panicInGoroutine,
	"secret-url":   failWithSecretURL,
	"client-limit": postWithTimeout,
	"redirect":     getRedirect,
	"options":      writeWithOptions,
	"durations":    passDurations,
	"swap":         swapOtherJSON,
	"unfit-state":  decodeUnfitState,
	"indexes":      lookUpByEveryIndex,
}

func main() {
	kubehook.Register(kubehook.Plugin{
		Name: "quirks",
		Subscriptions: []kubehook.Subscription{
			{APIVersion: "v1", Kind: "ConfigMap", Events: []kubehook.EventKind{kubehook.Add}},
			{
				APIVersion: "v1",
				Kind:       "ServiceAccount",
				Events:     []kubehook.EventKind{},
				Indexes: map[string]kubehook.Index{
					"note":  kubehook.ByAnnotation("example.com/note"),
					"owner": kubehook.ByOwner(),
				},
			},
			{APIVersion: "v1", Kind: "Service", Resync: 90 * time.Second},
		},
		Config: &config,
		For:    routes,
		OnChange: func(event *kubehook.Event, object *kubehook.Object) error {
			if run, ok := quirks[object.Name()]; ok {
				return run(event, object)
			}
			fmt.Println(object.Target(), "cause:"+event.Cause())
			return nil
		},
	})
}
