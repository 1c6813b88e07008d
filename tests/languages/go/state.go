package main

import (
	"encoding/json"
	"fmt"

	"kubehook"
	"kubehook/state"
)

func swapOtherJSON(*kubehook.Event, *kubehook.Object) error {
	if err := state.Set("lock", json.RawMessage(`{"holder": "a", "count": 9007199254740993}`)); err != nil {
		return err
	}
	type lock struct {
		Count  int64  `json:"count"`
		Holder string `json:"holder"`
	}
	for _, expected := range []any{nil, lock{9007199254740992, "a"}, lock{9007199254740993, "a"}} {
		swapped, err := state.CompareAndSwap("lock", expected, "free")
		if err != nil {
			return err
		}
		fmt.Println("swapped:", swapped)
	}
	return nil
}

func decodeUnfitState(*kubehook.Event, *kubehook.Object) error {
	if err := state.Set("count", "hunter2"); err != nil {
		return err
	}
	var count int
	_, err := state.Get("count", &count)
	return err
}
