/**
 * Write kubehook plugins in JavaScript or TypeScript: export {@link definePlugin}'s result, and run `kubehook build`.
 *
 * ```js
 * import { definePlugin } from "kubehook";
 *
 * export default definePlugin({
 *   name: "hello",
 *   subscriptions: [{ apiVersion: "v1", kind: "Pod" }],
 *   onChange(_event, pod) {
 *     console.log(`hello, ${pod}`);
 *   },
 * });
 * ```
 *
 * Any handler may be `async`. The SDK's own functions wait for the host, and return no promise.
 *
 * ## Where to look
 *
 * - {@link Plugin} has every handler. {@link Subscription} declares what the plugin watches, reconciles and owns, and
 *   {@link Needs} the grants that it needs.
 * - {@link defineConfig} declares the `config` of the plugin's settings.
 * - {@link KubeObject} reads a Kubernetes object. {@link KubeEvent} says why the handler was called, and reports a
 *   {@link Finding}.
 * - {@link cache} reads the informers' caches. {@link cluster} and {@link subresources} call the API server.
 * - {@link admission} describes a webhook request.
 * - {@link schedule} has timers, resyncs and retry delays. {@link subscriptions} opens watches at run time, and
 *   {@link coverage} says what the plugin can see.
 * - {@link state} keeps values across reloads. {@link metrics} and {@link log} report to the host.
 * - The global `fetch` reaches the origins in `allow.http`, and {@link ensureOk} checks a status. {@link files} reads
 *   and writes the folders in `allow.files`.
 * - `console.log` writes to the host's stdout. `console.warn` and `console.error` write to its log.
 *
 * ## How a call ends
 *
 * The host retries a call if the handler throws or rejects, or if a promise that nothing awaits is rejected. Along a
 * chain of `cause`s, the outermost error with a boolean `permanent` decides whether the call fails permanently instead.
 * {@link Problem}, {@link HttpError} and {@link PartialObjectError} have that property. To overrule it, wrap the error
 * in a {@link TemporaryError} or a {@link PermanentError}.
 *
 * A handler that awaits what can never settle is retried on a new instance.
 *
 * @module
 */

export * as admission from "./admission.ts";
export * as cache from "./cache.ts";
export * as cluster from "./cluster.ts";
export { type ConfigOf, defineConfig } from "./config.ts";
export * as coverage from "./coverage.ts";
export { PartialObjectError, PermanentError, Problem, type ProblemReason, TemporaryError } from "./errors.ts";
export type { DeleteReason, Finding, KubeEvent } from "./event.ts";
export * as files from "./files.ts";
export { ensureOk, HttpError, type HttpErrorReason } from "./http-error.ts";
export * as log from "./log.ts";
export type { Index, Manifest, Needs, Operation, Owned, Permission, Subscription, Verb } from "./manifest.ts";
export * as metrics from "./metrics.ts";
export { parseQuantity, selectorText } from "./notations.ts";
export type { Condition, KubeObject, OwnerReference } from "./object.ts";
export { definePlugin, type LiveConfigMap, type ObjectBody, type ObjectHandlers, type Plugin } from "./plugin.ts";
export * as schedule from "./schedule.ts";
export type { CacheSelection, LiveSelection, Selection } from "./selection.ts";
export * as state from "./state.ts";
export * as subresources from "./subresources.ts";
export * as subscriptions from "./subscriptions.ts";
export type { Key, Target } from "./target.ts";
