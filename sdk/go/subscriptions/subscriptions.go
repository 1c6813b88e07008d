// Package subscriptions lists a plugin's subscriptions, and opens others as the plugin goes.
//
// Changes take effect if the running call succeeds, and outlive reloads and timeouts.
package subscriptions

import (
	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/codec"
	"kubehook/internal/failure"
	"kubehook/internal/remote"
	subscriptions "kubehook/internal/wit/kubehook_plugin_subscriptions"
	types "kubehook/internal/wit/kubehook_plugin_types"
)

// ServedKind is a kind that the cluster can list and watch.
type ServedKind struct {
	APIVersion string
	Kind       string
	// Plural is, for example, "deployments".
	Plural string
	// Namespaced is whether its objects live in namespaces.
	Namespaced bool
	// Granted has the verbs that this plugin is granted on at least some of them.
	Granted []string
}

// Info is one of the plugin's own subscriptions.
type Info struct {
	// Name is the name that its events carry. If it was given none, Init and OnConfigure see the kind's likely plural.
	Name       string
	APIVersion string
	Kind       string
	// Plural is, for example, "deployments". It is empty in Init and OnConfigure, and until the cluster serves the kind.
	Plural string
	// Namespaced is whether its objects live in namespaces. It is false while Plural is empty.
	Namespaced bool
	Finalizer  bool
	// Dynamic is whether the plugin opened it at run time.
	Dynamic bool
}

// Current returns the subscriptions that follow from the manifest and the settings, and then those that earlier calls
// have opened. It makes no request, and works in Init.
func Current() []Info {
	var current []Info
	for _, own := range abi.Import(subscriptions.Current) {
		current = append(current, Info{
			Name:       own.Name,
			APIVersion: own.ApiVersion,
			Kind:       own.Kind,
			Plural:     own.Plural.SomeOr(""),
			Namespaced: own.Namespaced.SomeOr(false),
			Finalizer:  own.Finalizer,
			Dynamic:    own.Dynamic,
		})
	}
	return current
}

// Kinds returns the cluster's kinds on which this plugin has any grant.
func Kinds() ([]ServedKind, error) {
	result := abi.Import(subscriptions.Kinds)
	if err := failure.Of(result); err != nil {
		return nil, err
	}
	kinds := make([]ServedKind, len(result.Ok()))
	for i, kind := range result.Ok() {
		kinds[i] = ServedKind{kind.ApiVersion, kind.Kind, kind.Plural, kind.Namespaced, kind.Granted}
	}
	return kinds, nil
}

// Subscribe opens a subscription, or changes the one of its name. It needs list and watch, and takes no
// Finalizer or Owns.
func Subscribe(subscription kubehook.Subscription) error {
	return subscribe(subscription, false)
}

// SubscribeFiltered is like [Subscribe], but the subscription holds only the objects given to [Admit].
func SubscribeFiltered(subscription kubehook.Subscription) error {
	return subscribe(subscription, true)
}

// Unsubscribe ends a subscription that was opened here, with no deletes.
func Unsubscribe(name string) error {
	return remote.Do(func() remote.Done { return subscriptions.Unsubscribe(abi.Text(name)) })
}

// Admit adds to a filtered subscription. An object that exists arrives as an initial add.
func Admit(name string, keys ...kubehook.Key) error {
	return remote.Do(func() remote.Done { return subscriptions.Admit(abi.Text(name), hostKeys(keys)) })
}

// Dismiss takes from a filtered subscription. An object that the plugin has seen leaves as a delete.
func Dismiss(name string, keys ...kubehook.Key) error {
	return remote.Do(func() remote.Done { return subscriptions.Dismiss(abi.Text(name), hostKeys(keys)) })
}

func subscribe(subscription kubehook.Subscription, filtered bool) error {
	encoded := codec.MustEncode(subscription)
	return remote.Do(func() remote.Done { return subscriptions.Subscribe(encoded, filtered) })
}

func hostKeys(keys []kubehook.Key) []types.Key {
	converted := make([]types.Key, len(keys))
	for i, key := range keys {
		converted[i] = remote.Key(key)
	}
	return converted
}
