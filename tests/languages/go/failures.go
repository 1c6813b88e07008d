package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"log/slog"

	"kubehook"
	"kubehook/cache"
	"kubehook/state"
)

func writeToNilMap(*kubehook.Event, *kubehook.Object) error {
	count(nil)
	return nil
}

func count(counts map[string]int) {
	counts["calls"]++
}

func returnNilPointer(*kubehook.Event, *kubehook.Object) error {
	var err *fs.PathError
	return err
}

func markErrors(_ *kubehook.Event, object *kubehook.Object) error {
	_, invalid := object.Matches("a in (")
	wrapped := fmt.Errorf("while matching: %w", invalid)
	retried := kubehook.Retry(wrapped)
	fmt.Println("wrapped:", kubehook.IsPermanent(wrapped), errors.Is(wrapped, kubehook.ErrInvalid))
	fmt.Println("retried:", kubehook.IsPermanent(retried), errors.Is(retried, kubehook.ErrInvalid))
	return kubehook.Permanent(nil)
}

func decodeUnfitField(_ *kubehook.Event, object *kubehook.Object) error {
	var data struct {
		Password int `json:"password"`
	}
	_, err := object.Field("/data", &data)
	return err
}

var (
	keptEvent  *kubehook.Event
	keptObject *kubehook.Object
)

func keep(event *kubehook.Event, object *kubehook.Object) (err error) {
	keptEvent = event
	keptObject, err = cache.Get("configmaps", object.Key())
	return err
}

func useKeptObject(*kubehook.Event, *kubehook.Object) error {
	fmt.Println(keptObject.Name())
	return nil
}

func useKeptEvent(*kubehook.Event, *kubehook.Object) error {
	fmt.Println(keptEvent.Attempt())
	return nil
}

func sendBrokenText(_ *kubehook.Event, object *kubehook.Object) error {
	broken := "thé"[:3]
	_, labelled := object.Label(broken)
	slog.Warn(broken)
	if err := state.Set(broken, labelled); err != nil {
		return err
	}
	return kubehook.Permanent(errors.New(broken))
}

func logAtEveryLevel(_ *kubehook.Event, object *kubehook.Object) error {
	slog.Debug("quiet")
	slog.With("object", object).WithGroup("tea").Info(`a "quoted" level=ERROR msg=x`, "cups", 2)
	slog.Warn("thé", "why", "too hot")
	slog.Error("")
	log.Printf("from package %s", "log")
	return nil
}
