/**
 * - `invalid`: the URL, the method, a header or the body cannot be sent.
 * - `forbidden`: the origin is not in `allow.http`, or the call is one that may not send.
 * - `timeout`: no answer came in time. The request may still have arrived.
 * - `unavailable`: the connection could not be made, or broke.
 * - `status`: `ensureOk` was given an answer that is not 2xx.
 */
export type HttpErrorReason = "invalid" | "forbidden" | "timeout" | "unavailable" | "status";

/** Why a request failed. It names a URL's origin alone, since the path or query may be a secret. */
export class HttpError extends TypeError {
  override readonly name = "HttpError";
  readonly reason: HttpErrorReason;
  /** With the reason `status`, such as 404. */
  readonly status: number | undefined;
  /** Whether it fails a call permanently. A retry might help after a timeout, a broken connection, 408, 429 or 5xx. */
  readonly permanent: boolean;

  constructor(reason: HttpErrorReason, message: string, status?: number) {
    super(message);
    this.reason = reason;
    this.status = status;
    this.permanent =
      status === undefined
        ? reason === "invalid" || reason === "forbidden"
        : status < 500 && status !== 408 && status !== 429;
  }
}

/** Gives the response back if its status is 2xx, and otherwise throws an `HttpError`. */
export function ensureOk(response: Response): Response {
  if (response.ok) return response;
  const origin = response.url ? new URL(response.url).origin : "the server";
  throw new HttpError("status", `${origin} answered ${response.status}`, response.status);
}
