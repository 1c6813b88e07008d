/**
 * What the plugin's grants and subscriptions let it see. These functions make no request, and log nothing.
 *
 * @module
 */

import * as host from "kubehook:plugin/coverage@0.1.1";
import { hostKey, type Key } from "./target.ts";

/** Whether the plugin is granted `list` and `watch` on any objects of a kind. It works in `init`. */
export function mayWatch(apiVersion: string, kind: string): boolean {
  return host.mayWatch(apiVersion, kind);
}

/** Whether a subscription's namespaces and grants include this key. If not, a miss in its cache says nothing. */
export function covers(subscription: string, key: Key): boolean {
  return host.covers(subscription, hostKey(key));
}

/** Whether a subscription delivers the adds of all its objects. A policy evaluates the objects of no other. */
export function deliversAdds(subscription: string): boolean {
  return host.deliversAdds(subscription);
}
