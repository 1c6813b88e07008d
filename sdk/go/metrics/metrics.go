// Package metrics has a plugin's own metrics, with Prometheus' rules for names. They outlive reloads and timeouts.
package metrics

import (
	"kubehook/internal/abi"
	"kubehook/internal/remote"
	metrics "kubehook/internal/wit/kubehook_plugin_metrics"
)

// Labels tell the series of a metric apart, and may be nil. Series are capped, so keep the names of objects out.
type Labels map[string]string

// Count adds to a counter.
func Count(name string, labels Labels, amount float64) error {
	return remote.Do(func() remote.Done { return metrics.Count(abi.Text(name), abi.Pairs(labels), amount) })
}

// Gauge sets a gauge.
func Gauge(name string, labels Labels, value float64) error {
	return remote.Do(func() remote.Done { return metrics.Gauge(abi.Text(name), abi.Pairs(labels), value) })
}
