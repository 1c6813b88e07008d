import { Problem } from "./errors.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export const toBytes = (text: string): Uint8Array => encoder.encode(text);
export const toText = (bytes: Uint8Array): string => decoder.decode(bytes);

/** A value that has no JSON, such as a cycle or a BigInt, is an `invalid` problem. */
export function toJson(value: unknown, what: string): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(value);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Problem("invalid", `${what} is not JSON: ${error.message}`);
  }
  if (json === undefined) throw new Problem("invalid", `${what} is not JSON: it is of the type ${typeof value}`);
  return json;
}

/** Milliseconds for the host. A time that has passed is none, and a fraction is rounded up. */
export function toMilliseconds(duration: number): bigint {
  if (typeof duration !== "number" || Number.isNaN(duration)) {
    throw new Problem("invalid", "a duration must be a number of milliseconds");
  }
  return BigInt(Math.min(Math.max(Math.ceil(duration), 0), Number.MAX_SAFE_INTEGER));
}
