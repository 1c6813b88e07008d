// Package coverage says what the plugin's grants and subscriptions let it see. It makes no request, and logs nothing.
package coverage

import (
	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/remote"
	coverage "kubehook/internal/wit/kubehook_plugin_coverage"
)

// MayWatch is whether the plugin is granted list and watch on any objects of a kind. It works in Init.
func MayWatch(apiVersion, kind string) bool {
	return abi.Import(func() bool { return coverage.MayWatch(abi.Text(apiVersion), abi.Text(kind)) })
}

// Covers is whether a subscription's namespaces and grants include this key. If not, a miss in its cache says nothing.
func Covers(subscription string, key kubehook.Key) bool {
	return abi.Import(func() bool { return coverage.Covers(abi.Text(subscription), remote.Key(key)) })
}

// DeliversAdds is whether a subscription delivers the adds of all its objects. A policy evaluates the objects of no other.
func DeliversAdds(subscription string) bool {
	return abi.Import(func() bool { return coverage.DeliversAdds(abi.Text(subscription)) })
}
