/**
 * Keys and values that outlive traps and reloads. Without `durableState`, they end with the host's process.
 * Calls that run at the same time share them.
 * Values are stored as JSON, so that a version in another language can read them.
 *
 * @module
 */

import * as host from "kubehook:plugin/state@0.1.1";
import { toBytes, toJson, toText } from "./encoding.ts";
import { payloadOf } from "./errors.ts";

/** The value of a key. Nothing checks that it is a `T`. */
export function get<T = unknown>(key: string): T | undefined {
  return decode(key, host.get(key)) as T | undefined;
}

/** Sets a key at once, however the call ends. It throws if the state would grow past its limit. */
export function set(key: string, value: unknown): void {
  try {
    host.set(key, toBytes(toJson(value, "the value")));
  } catch (thrown) {
    throw new Error(payloadOf(thrown));
  }
}

/**
 * Sets a key to `value` only if it still has `expected`, as `get` returned it, and returns whether it did.
 * In both, `undefined` stands for no such key. It throws as `set` does.
 */
export function compareAndSwap(key: string, expected: unknown, value: unknown): boolean {
  const stored = host.get(key);
  // The host compares bytes, and another language may have encoded an equal value differently.
  if (JSON.stringify(decode(key, stored)) !== JSON.stringify(expected)) return false;
  try {
    return host.compareAndSwap(key, stored, value === undefined ? undefined : toBytes(toJson(value, "the value")));
  } catch (thrown) {
    throw new Error(payloadOf(thrown));
  }
}

/** Removes a key, if it is there. */
function remove(key: string): void {
  host.delete(key);
}

export { remove as delete };

/** The keys that start with `prefix`, sorted. */
export function keys(prefix = ""): string[] {
  return host.keys(prefix);
}

function decode(key: string, bytes: Uint8Array | undefined): unknown {
  try {
    return bytes && JSON.parse(toText(bytes));
  } catch (cause) {
    throw new Error(`cannot decode the state at ${JSON.stringify(key)}`, { cause });
  }
}
