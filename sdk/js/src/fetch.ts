// The engine's own `fetch` holds wasi:http handles until it collects garbage, and does not say why a request failed.

import * as outbound from "kubehook:plugin/outbound@0.1.1";
import { toMilliseconds } from "./encoding.ts";
import { payloadOf } from "./errors.ts";
import { HttpError } from "./http-error.ts";

const BODILESS_STATUSES = [204, 205, 304];

/** Nothing runs while the host sends, so it has to be told beforehand when a signal would abort. */
const deadlines = new WeakMap<AbortSignal, number>();

/** Replaces the global `fetch`, and the parts of `AbortSignal` that it relies on. */
export function installFetch(): void {
  globalThis.fetch = fetch;
  // The engine's own returns as if nothing were wrong, and traps later.
  AbortSignal.prototype.throwIfAborted = function (this: AbortSignal) {
    if (this.aborted) throw this.reason;
  };
  AbortSignal.timeout = (milliseconds) => {
    const controller = new AbortController();
    setTimeout(() => controller.abort(new DOMException("The operation timed out", "TimeoutError")), milliseconds);
    deadlines.set(controller.signal, performance.now() + milliseconds);
    return controller.signal;
  };
  // The engine's own gives a signal that has aborted already.
  AbortSignal.any = (signals) => {
    const controller = new AbortController();
    for (const signal of signals) {
      if (signal.aborted) controller.abort(signal.reason);
      else signal.addEventListener("abort", () => controller.abort(signal.reason));
    }
    deadlines.set(controller.signal, Math.min(...signals.map(deadlineOf)));
    return controller.signal;
  };
}

async function fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const request = toRequest(input, init);
  const signal = init?.signal ?? request.signal;
  const body = new Uint8Array(await request.arrayBuffer());
  signal.throwIfAborted();
  const reply = send(request, body, deadlineOf(signal) - performance.now());
  const { status, headers } = reply;
  const response = new Response(BODILESS_STATUSES.includes(status) ? null : (reply.body as BodyInit), {
    status,
    headers,
  });
  return Object.defineProperty(response, "url", { value: request.url });
}

function toRequest(input: RequestInfo | URL, init: RequestInit | undefined): Request {
  try {
    return new Request(input, init);
  } catch {
    // The engine's message may quote the URL or a header's value.
    throw new HttpError("invalid", "the request's URL, method, headers or body is not valid");
  }
}

function send({ method, url, headers }: Request, body: Uint8Array, timeout: number): outbound.Reply {
  try {
    return outbound.send(method, url, [...headers], body, timeout === Infinity ? undefined : toMilliseconds(timeout));
  } catch (thrown) {
    const { reason, message } = payloadOf<outbound.Problem>(thrown);
    const isKnown = reason === "invalid" || reason === "forbidden" || reason === "timeout";
    throw new HttpError(isKnown ? reason : "unavailable", message);
  }
}

function deadlineOf(signal: AbortSignal): number {
  return deadlines.get(signal) ?? Infinity;
}
