/**
 * Calls that a plugin asks for. Each but `retryAfter` takes effect if the running call succeeds.
 *
 * Timers that `init` or `onConfigure` sets last as long as that version. Others outlive reloads.
 * Setting a timer as it already is leaves its time alone, and ticks that were missed do not pile up.
 *
 * @module
 */

import * as host from "kubehook:plugin/schedule@0.1.1";
import { toMilliseconds } from "./encoding.ts";
import { ask } from "./errors.ts";
import { type CacheSelection, selectionJson } from "./selection.ts";
import { hostKey, type Key } from "./target.ts";

/** Resyncs one object of a subscription, if it is there, with the cause `requested`. */
export function resync(subscription: string, key: Key): void {
  ask(() => host.resync(subscription, hostKey(key)));
}

/** Resyncs the selected objects of a subscription. Each is a call of its own, with its own timeout and retries. */
export function resyncSelected(subscription: string, selection: CacheSelection = {}): void {
  ask(() => host.resyncSelected(subscription, selectionJson(selection)));
}

/** Has `onTimer` called with `name` at this interval. */
export function every(name: string, milliseconds: number): void {
  ask(() => host.every(name, toMilliseconds(milliseconds)));
}

/** Has `onTimer` called with `name` by a cron expression of five fields, in a time zone such as `Europe/Paris`. */
export function cron(name: string, expression: string, timeZone = "UTC"): void {
  ask(() => host.cron(name, expression, timeZone));
}

/** Stops a timer, if there is one of that name. */
export function cancel(name: string): void {
  ask(() => host.cancel(name));
}

/**
 * If the running call fails and is retried, the retry waits at least this long, even if the object changes or goes.
 * The longest request counts, up to 10 minutes. A reload or a restart ends the wait.
 */
export function retryAfter(milliseconds: number): void {
  host.retryAfter(toMilliseconds(milliseconds));
}
