/**
 * Subresources, such as `scale`, and reviews. A subresource needs a grant of its own.
 * To patch one, pass the option `subresource` to a patch of `cluster`.
 *
 * @module
 */

import * as host from "kubehook:plugin/subresources@0.1.1";
import { mergePatch } from "./cluster.ts";
import { toJson } from "./encoding.ts";
import { ask, Problem } from "./errors.ts";
import { optionsJson, type Preconditions } from "./options.ts";
import { hostKey, hostTarget, type Key, type Target } from "./target.ts";

export interface EvictOptions extends Preconditions {
  /** How long the Pod has to stop. */
  gracePeriodSeconds?: number;
}

/** The options of `kubectl logs`. */
export interface LogOptions {
  /** Required if the Pod has several. */
  container?: string;
  /** The default is 1000. */
  tailLines?: number;
  sinceSeconds?: number;
  previous?: boolean;
  timestamps?: boolean;
  /** The default and the limit are 1 MiB. */
  limitBytes?: number;
}

/** The end of a container's log. */
export interface PodLog {
  text: string;
  /** Whether the text was cut off at its limit in bytes, so that the newest lines are missing. */
  truncated: boolean;
}

/** The `spec` of a TokenRequest. */
export interface TokenOptions {
  audiences?: readonly string[];
  expirationSeconds?: number;
}

/** Reads a subresource. It needs `get`. Nothing checks that it is a `T`. */
export function get<T = unknown>(target: Target, subresource: string): T {
  return JSON.parse(ask(() => host.get(hostTarget(target), subresource)));
}

/** Posts to a subresource, such as `binding`, and returns the answer. It needs `create`. */
export function create<T = unknown>(target: Target, subresource: string, body: object, options: Preconditions = {}): T {
  const json = toJson(body, "the body");
  return JSON.parse(ask(() => host.create(hostTarget(target), subresource, json, optionsJson(options))));
}

/** Replaces a subresource, such as `approval`, and returns the answer. It needs `update`. */
export function update<T = unknown>(target: Target, subresource: string, body: object, options: Preconditions = {}): T {
  const json = toJson(body, "the body");
  return JSON.parse(ask(() => host.update(hostTarget(target), subresource, json, optionsJson(options))));
}

/** Sets a workload's number of replicas. It needs `patch` on `scale`. */
export function scale(target: Target, replicas: number, options: Preconditions = {}): void {
  // JSON turns NaN into null, which in a merge patch removes the field and so scales to zero.
  if (!Number.isInteger(replicas)) throw new Problem("invalid", "a number of replicas must be an integer");
  mergePatch(target, { spec: { replicas } }, { ...options, subresource: "scale" });
}

/** Evicts a Pod. It is a `conflict` if a PodDisruptionBudget forbids that. It needs `create` on `eviction`. */
export function evict(pod: Key, options: EvictOptions = {}): void {
  create({ apiVersion: "v1", kind: "Pod", ...hostKey(pod) }, "eviction", {}, options);
}

/** The last lines of a Pod's log. It needs `get` on `log`. */
export function readLog(pod: Key, options: LogOptions = {}): PodLog {
  return ask(() => host.readLog(hostKey(pod), toJson(options, "the options")));
}

/** A token of a ServiceAccount, which the host masks in logs. It needs `create` on `token`. */
export function token(account: Key, spec: TokenOptions = {}): string {
  const target = { apiVersion: "v1", kind: "ServiceAccount", ...hostKey(account) };
  return create<{ status: { token: string } }>(target, "token", { spec }).status.token;
}

/**
 * Sends a review, such as a SubjectAccessReview, and returns it with its `status`. It needs `create` on its kind.
 * Nothing checks that the answer is a `T`.
 */
export function review<T = { status: Record<string, unknown> }>(body: object): T {
  return JSON.parse(ask(() => host.review(toJson(body, "the review"))));
}
