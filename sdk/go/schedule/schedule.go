// Package schedule asks for calls. Each request but [RetryAfter] takes effect if the running call succeeds.
//
// Timers that Init or OnConfigure sets last as long as that version. Others outlive reloads. Setting a timer as it
// already is leaves its time alone, and ticks that were missed do not pile up.
package schedule

import (
	"time"

	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/remote"
	schedule "kubehook/internal/wit/kubehook_plugin_schedule"
)

// Resync resyncs one object of a subscription, if it is there, with the cause "requested".
func Resync(subscription string, key kubehook.Key) error {
	return remote.Do(func() remote.Done { return schedule.Resync(abi.Text(subscription), remote.Key(key)) })
}

// ResyncSelected resyncs the selected objects of a subscription. Each is a call with its own timeout and retries.
func ResyncSelected(subscription string, selection kubehook.Selection) error {
	encoded := remote.Selection(selection)
	return remote.Do(func() remote.Done { return schedule.ResyncSelected(abi.Text(subscription), encoded) })
}

// Every has OnTimer called with name at this interval.
func Every(name string, interval time.Duration) error {
	return remote.Do(func() remote.Done { return schedule.Every(abi.Text(name), abi.Milliseconds(interval)) })
}

// Cron has OnTimer called with name by a cron expression of five fields, in a time zone such as "Europe/Paris".
func Cron(name, expression, timeZone string) error {
	return remote.Do(func() remote.Done {
		return schedule.Cron(abi.Text(name), abi.Text(expression), abi.Text(timeZone))
	})
}

// Cancel stops a timer, if there is one of that name.
func Cancel(name string) error {
	return remote.Do(func() remote.Done { return schedule.Cancel(abi.Text(name)) })
}

// RetryAfter makes the retry of the running call, if it fails, wait at least this long, even if the object changes or
// goes. The longest request counts, up to 10 minutes. A reload or a restart ends the wait.
func RetryAfter(delay time.Duration) {
	schedule.RetryAfter(abi.Milliseconds(delay))
}
