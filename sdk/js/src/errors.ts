import type * as host from "kubehook:plugin/types@0.1.1";

/** Fails a call permanently: the host logs and counts it, and does not call again. */
export class PermanentError extends Error {
  override readonly name = "PermanentError";
  readonly permanent = true;
}

/** Has a call retried after a backoff, even if its `cause` is permanent. */
export class TemporaryError extends Error {
  override readonly name = "TemporaryError";
  readonly permanent = false;
}

/** The plugin read a part that a partial object lacks. It fails a call permanently. */
export class PartialObjectError extends Error {
  override readonly name = "PartialObjectError";
  readonly permanent = true;
}

/**
 * - `not-found`: there is no such object or kind, or the object has another UID.
 * - `conflict`: the object exists already, or has changed, or another manager has set the field.
 * - `forbidden`: the plugin's grants, RBAC, a quota or an admission policy refused it. Any of those can change.
 * - `invalid`: the request is wrong as it stands.
 * - `throttled`: the plugin's writes keep triggering it, so the host holds this one back.
 * - `unavailable`: there was no answer, or a cache has not synced. A write may still have been made.
 */
export type ProblemReason = (typeof REASONS)[number];

const REASONS = ["not-found", "conflict", "forbidden", "invalid", "throttled", "unavailable"] as const;

/** The host or the cluster did not do what was asked. */
export class Problem extends Error {
  override readonly name = "Problem";
  readonly reason: ProblemReason;
  /** Whether it fails a call permanently, which only `invalid` does. */
  readonly permanent: boolean;

  constructor(reason: ProblemReason, message: string) {
    super(message);
    this.reason = reason;
    this.permanent = reason === "invalid";
  }
}

/** The error of a WIT `result`, from what the bindings threw. Anything else is thrown on. */
export function payloadOf<Payload = string>(thrown: unknown): Payload {
  const { payload } = thrown as { payload?: Payload };
  if (payload === undefined) throw thrown;
  return payload;
}

/** Calls a host function that may refuse with a `problem`. */
export function ask<T>(request: () => T): T {
  try {
    return request();
  } catch (thrown) {
    const { reason, message } = payloadOf<host.Problem>(thrown);
    throw new Problem(REASONS.find((known) => known === reason) ?? "unavailable", message);
  }
}
