// Kubernetes' own notations. These functions make no request, and work in `init`.

import * as host from "kubehook:plugin/notations@0.1.1";
import { toJson } from "./encoding.ts";
import { Problem, payloadOf } from "./errors.ts";

/** The value of a quantity in its base unit: 0.25 for `250m`, and 1024 for `1Ki`. Other text is `invalid`. */
export function parseQuantity(quantity: string | number): number {
  try {
    return host.parseQuantity(String(quantity));
  } catch (thrown) {
    throw new Problem("invalid", payloadOf(thrown));
  }
}

/**
 * The text of `{ matchLabels, matchExpressions }` or of a Service's map of labels, for `matches` and for lists.
 * `{}` gives the empty text, which selects everything. A missing selector is `invalid`, since it selects nothing.
 */
export function selectorText(selector: unknown): string {
  const json = toJson(selector ?? null, "the selector");
  try {
    return host.selectorText(json);
  } catch (thrown) {
    throw new Problem("invalid", payloadOf(thrown));
  }
}
