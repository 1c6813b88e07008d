// Package cache reads the objects of the plugin's subscriptions, with no request to the cluster.
//
//	for pod, err := range cache.Lookup("pods", "node", node.Name()) {
//		if err != nil {
//			return err
//		}
//		fmt.Println(pod, "runs on", node)
//	}
package cache

import (
	"iter"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/remote"
	reads "kubehook/internal/wit/kubehook_plugin_reads"
)

// Get returns one object, or [kubehook.ErrNotFound]. It is never older than this plugin's own last write to it.
func Get(subscription string, key kubehook.Key) (*kubehook.Object, error) {
	return remote.Get(key, func() remote.Found { return reads.Cached(abi.Text(subscription), remote.Key(key)) })
}

// List yields the selected objects, sorted by namespace and name. They may lag behind this plugin's writes.
// It fetches one page at a time, and an error ends it.
func List(subscription string, selection kubehook.Selection) iter.Seq2[*kubehook.Object, error] {
	encoded := remote.Selection(selection)
	return remote.List(func(after wit.Option[string]) remote.Page {
		return reads.CachedPage(abi.Text(subscription), encoded, after)
	})
}

// Lookup is like [List], for what an index of the subscription has under value.
func Lookup(subscription, index, value string) iter.Seq2[*kubehook.Object, error] {
	return List(subscription, kubehook.Selection{Index: index, Value: value})
}
