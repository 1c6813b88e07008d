/**
 * A plugin's own metrics, with Prometheus' rules for names. They outlive traps and reloads.
 *
 * @module
 */

import * as host from "kubehook:plugin/metrics@0.1.1";
import { ask } from "./errors.ts";

/** The number of series is capped, so keep the names of objects out of labels. */
export type Labels = Readonly<Record<string, string>>;

/** Adds to a counter. */
export function count(name: string, labels: Labels = {}, amount = 1): void {
  ask(() => host.count(name, Object.entries(labels), amount));
}

/** Sets a gauge. */
export function gauge(name: string, labels: Labels, value: number): void {
  ask(() => host.gauge(name, Object.entries(labels), value));
}
