/**
 * The objects of the plugin's subscriptions, read with no request to the cluster.
 *
 * @module
 */

import * as reads from "kubehook:plugin/reads@0.1.1";
import { ask } from "./errors.ts";
import { own } from "./handles.ts";
import { KubeObject } from "./object.ts";
import { paged } from "./pages.ts";
import { type CacheSelection, selectionJson } from "./selection.ts";
import { hostKey, type Key } from "./target.ts";

/** One object. It is never older than this plugin's own last write to it. */
export function get(subscription: string, key: Key): KubeObject | undefined {
  const found = ask(() => reads.cached(subscription, hostKey(key)));
  return found && new KubeObject(own(found));
}

/** The selected objects, a page at a time, sorted by namespace and name. They may lag behind this plugin's writes. */
export function list(subscription: string, selection: CacheSelection = {}): Generator<KubeObject, undefined> {
  const json = selectionJson(selection);
  return paged((after) => reads.cachedPage(subscription, json, after));
}

/** Like `list`, for what one of the subscription's `indexes` has under `value`. */
export function lookup(subscription: string, index: string, value: string): Generator<KubeObject, undefined> {
  return list(subscription, { index, value });
}
