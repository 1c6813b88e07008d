import type { Failure } from "kubehook:plugin/handlers@0.1.1";
import { toFailure } from "./failure.ts";
import { expireHandles } from "./handles.ts";
import { cancelTimers } from "./timers.ts";

/** A WIT `result`, as the bindings take it. */
export type Outcome<T> = { tag: "ok"; val: T } | { tag: "err"; val: Failure };

/** Runs one call from the host to its end. Nothing may be thrown past here, since that would trap. */
export function call<T>(handler: () => T | Promise<T>): Outcome<T> | Promise<Outcome<T>> {
  try {
    const returned = handler();
    // Most handlers are not async, and a promise would be much of their cost.
    return returned === undefined ? succeed(returned as T) : Promise.resolve(returned).then(succeed, fail);
  } catch (thrown) {
    return fail(thrown);
  }
}

function succeed<T>(val: T): Outcome<T> {
  finish();
  return { tag: "ok", val };
}

function fail(thrown: unknown): Outcome<never> {
  const val = toFailure(thrown);
  finish();
  return { tag: "err", val };
}

function finish(): void {
  expireHandles();
  cancelTimers();
}
