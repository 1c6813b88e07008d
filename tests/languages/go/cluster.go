package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kubehook"
	"kubehook/cache"
	"kubehook/cluster"
)

func writeWithOptions(_ *kubehook.Event, object *kubehook.Object) error {
	_, err := cluster.MergePatch(object.Target(), struct{}{}, cluster.IfUID("another"))
	fmt.Println("uid:", errors.Is(err, kubehook.ErrNotFound))
	_, err = cluster.MergePatch(object.Target(), struct{}{}, cluster.IfResourceVersion("999999"))
	fmt.Println("version:", errors.Is(err, kubehook.ErrConflict))
	_, err = cluster.Apply(json.RawMessage(`{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "options"},
		"data": {"tea": "black"}
	}`), cluster.WithoutForce())
	fmt.Println("force:", errors.Is(err, kubehook.ErrConflict))
	_, err = cluster.Apply(make(chan int))
	fmt.Println("body:", errors.Is(err, kubehook.ErrInvalid))

	pod := kubehook.Target{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "web"}
	_, err = cluster.MergePatch(pod, json.RawMessage(`{"status": {"phase": "Failed"}}`), cluster.Status())
	return errors.Join(
		err,
		cluster.RecordWarning(object, "Leaving", "for good"),
		cluster.Delete(object.Target(), cluster.Orphan()),
	)
}

func passDurations(_ *kubehook.Event, object *kubehook.Object) error {
	options := cluster.LogOptions{Since: time.Minute, Previous: true, Timestamps: true, LimitBytes: 3}
	text, truncated, logErr := cluster.PodLog(object.Key(), options)
	fmt.Println(text, truncated)
	_, tokenErr := cluster.Token(object.Key(), cluster.TokenOptions{Audiences: []string{"vault"}, Expiration: time.Hour})
	return errors.Join(logErr, tokenErr, cluster.Evict(object.Key(), cluster.GracePeriod(time.Millisecond)))
}

func lookUpByEveryIndex(_ *kubehook.Event, object *kubehook.Object) error {
	for _, lookup := range []struct{ index, value string }{{"note", ""}, {"owner", object.UID()}} {
		for account, err := range cache.Lookup("serviceaccounts", lookup.index, lookup.value) {
			if err != nil {
				return err
			}
			owners, err := account.Owners()
			if err != nil {
				return err
			}
			fmt.Println(lookup.index, account, len(owners) == 1 && owners[0] == object.AsOwner())
		}
	}
	return nil
}
