/**
 * Requests to the cluster. Each needs a grant, and none works in `init` or `onConfigure`.
 *
 * @module
 */

import type * as objects from "kubehook:plugin/objects@0.1.1";
import * as reads from "kubehook:plugin/reads@0.1.1";
import * as writes from "kubehook:plugin/writes@0.1.1";
import { toJson } from "./encoding.ts";
import { ask } from "./errors.ts";
import { own } from "./handles.ts";
import { type Condition, hostObject, KubeObject } from "./object.ts";
import { optionsJson, type Preconditions } from "./options.ts";
import { paged } from "./pages.ts";
import { type LiveSelection, selectionJson } from "./selection.ts";
import { hostTarget, type Target } from "./target.ts";

export type { Preconditions };

export interface PatchOptions extends Preconditions {
  /** Such as `status` or `scale`. Each has a grant of its own. */
  subresource?: string;
}

export interface ApplyOptions extends PatchOptions {
  /** False has the apply fail as `conflict` where another manager has set a field. */
  force?: boolean;
}

export interface DeleteOptions extends Preconditions {
  /** Leaves the objects that this one owns. */
  orphan?: boolean;
  /** Keeps the object until those that it owns have gone. */
  foreground?: boolean;
  /** How long a Pod has to stop. */
  gracePeriodSeconds?: number;
}

/** A condition to set. The host adds `lastTransitionTime`, and for a custom resource `observedGeneration`. */
export interface ConditionUpdate {
  /** Such as `Ready`. */
  type: string;
  status: boolean | Condition["status"];
  /** One word, such as `Provisioned`. */
  reason?: string;
  message?: string;
}

/** One step of a JSON patch. */
export type PatchOperation =
  | { op: "add" | "replace" | "test"; path: string; value: unknown }
  | { op: "move" | "copy"; path: string; from: string }
  | { op: "remove"; path: string };

/** The API server's URL. Unlike the rest, it needs no grant and works in any handler. */
export function url(): string {
  return reads.clusterUrl();
}

/** One object, as it is now. It needs `get`. */
export function get(target: Target): KubeObject | undefined {
  const found = ask(() => reads.live(hostTarget(target)));
  return found && new KubeObject(own(found));
}

/** The selected objects, with one request for each page. It needs `list`, and gives only what that covers. */
export function list(
  apiVersion: string,
  kind: string,
  selection: LiveSelection = {},
): Generator<KubeObject, undefined> {
  const json = selectionJson(selection);
  return paged((after) => reads.livePage(apiVersion, kind, json, after));
}

/** Creates an object, which may have a `generateName`. It needs `create`. */
export function create(object: object): KubeObject {
  return write(() => writes.create(toJson(object, "the object")));
}

/** Server-side apply, which takes fields from other managers. It needs `patch`, and without a UID `create` too. */
export function apply(object: object, options: ApplyOptions = {}): KubeObject {
  return write(() => writes.apply(toJson(object, "the object"), optionsJson(options)));
}

/** A JSON merge patch, in which `null` removes a field. It needs `patch`. */
export function mergePatch(target: Target, patch: object, options: PatchOptions = {}): KubeObject {
  return write(() => writes.mergePatch(hostTarget(target), toJson(patch, "the patch"), optionsJson(options)));
}

/** A JSON patch. It needs `patch`. */
export function jsonPatch(target: Target, patch: readonly PatchOperation[], options: PatchOptions = {}): KubeObject {
  return write(() => writes.jsonPatch(hostTarget(target), toJson(patch, "the patch"), optionsJson(options)));
}

/** A patch of a built-in kind that merges lists such as `containers` by their keys. It needs `patch`. */
export function strategicMergePatch(target: Target, patch: object, options: PatchOptions = {}): KubeObject {
  return write(() => writes.strategicMergePatch(hostTarget(target), toJson(patch, "the patch"), optionsJson(options)));
}

/**
 * Merges fields into an object's status, and returns whether that changed it. If it would not, nothing is written.
 * Each entry of `conditions` replaces the one of its `type`. It needs `patch` on the subresource `status`.
 */
export function mergeStatus(object: KubeObject, fields: object): boolean {
  return ask(() => writes.mergeStatus(hostObject(object), toJson(fields, "the status")));
}

/** A `mergeStatus` of one condition. */
export function setCondition(object: KubeObject, condition: ConditionUpdate): boolean {
  return mergeStatus(object, { conditions: [condition] });
}

/** Deletes an object, and in the background those that it owns. It needs `delete`. */
function remove(target: Target, options: DeleteOptions = {}): void {
  ask(() => writes.delete(hostTarget(target), optionsJson(options)));
}

export { remove as delete };

/**
 * Records a Kubernetes Event that `kubectl describe` shows. `reason` is one word, such as `Rolled`.
 * It needs `create` on `v1` `Event`. With `patch` too, a repeat only raises the count.
 */
export function recordEvent(about: KubeObject, reason: string, message: string): void {
  ask(() => writes.recordEvent(hostObject(about), false, reason, message));
}

/** Like `recordEvent`, with the type `Warning`. */
export function recordWarning(about: KubeObject, reason: string, message: string): void {
  ask(() => writes.recordEvent(hostObject(about), true, reason, message));
}

function write(request: () => objects.Object): KubeObject {
  return new KubeObject(own(ask(request)));
}
