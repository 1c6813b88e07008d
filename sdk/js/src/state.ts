// Keys and values that outlive traps and reloads. Without `durableState`, they end with the host's process.
// Values are stored as JSON, so that a version in another language can read them.

import * as host from "kubehook:plugin/state@0.1.1";
import { toBytes, toJson, toText } from "./encoding.ts";
import { PermanentError, payloadOf } from "./errors.ts";

/** The value of a key. Nothing checks that it is a `T`. */
export function get<T = unknown>(key: string): T | undefined {
  const bytes = host.get(key);
  try {
    return bytes && JSON.parse(toText(bytes));
  } catch (cause) {
    throw new PermanentError(`cannot decode the state at ${JSON.stringify(key)}`, { cause });
  }
}

/** Sets a key at once, however the call ends. It throws if the state would grow past its limit. */
export function set(key: string, value: unknown): void {
  try {
    host.set(key, toBytes(toJson(value, "the value")));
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
