/**
 * A plugin's subscriptions, and those that it opens as it goes.
 * Changes take effect if the running call succeeds, and outlive traps and reloads.
 *
 * @module
 */

import * as host from "kubehook:plugin/subscriptions@0.1.1";
import { toJson } from "./encoding.ts";
import { ask } from "./errors.ts";
import type { Subscription, Verb } from "./manifest.ts";
import { hostKey, type Key } from "./target.ts";

/** A kind that the cluster can list and watch. */
export interface ServedKind {
  /** Such as `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
  /** Such as `deployments`. */
  plural: string;
  /** Whether its objects live in namespaces. */
  namespaced: boolean;
  /** The verbs that this plugin is granted on at least some of them. */
  granted: Verb[];
}

/** One of the plugin's own subscriptions. */
export interface SubscriptionInfo {
  /** The name that its events carry. If it was given none, `init` and `onConfigure` see the kind's likely plural. */
  name: string;
  /** Such as `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
  /** Such as `deployments`. It is undefined in `init` and `onConfigure`, and until the cluster serves the kind. */
  plural?: string;
  /** Whether its objects live in namespaces. It is undefined whenever `plural` is. */
  namespaced?: boolean;
  finalizer: boolean;
  /** Whether `subscribe` opened it. */
  dynamic: boolean;
}

/**
 * The subscriptions that follow from the manifest and the settings, and then those that earlier calls have opened.
 * It makes no request, and works in `init`.
 */
export function current(): SubscriptionInfo[] {
  return host.current();
}

/** The cluster's kinds on which this plugin has any grant. */
export function kinds(): ServedKind[] {
  return ask(host.kinds) as ServedKind[];
}

/**
 * Opens a subscription, or changes the one of its name. It needs `list` and `watch`.
 * If `filtered`, it holds only the objects given to `admit`.
 */
export function subscribe(subscription: Subscription, { filtered = false } = {}): void {
  ask(() => host.subscribe(toJson(subscription, "the subscription"), filtered));
}

/** Ends a subscription that was opened here, with no deletes. */
export function unsubscribe(name: string): void {
  ask(() => host.unsubscribe(name));
}

/** Adds to a filtered subscription. An object that exists arrives as an initial add. */
export function admit(name: string, keys: Iterable<Key>): void {
  ask(() => host.admit(name, Array.from(keys, hostKey)));
}

/** Takes from a filtered subscription. An object that the plugin has seen leaves as a delete. */
export function dismiss(name: string, keys: Iterable<Key>): void {
  ask(() => host.dismiss(name, Array.from(keys, hostKey)));
}
