import type * as host from "kubehook:plugin/events@0.1.1";
import { toJson, toMilliseconds } from "./encoding.ts";
import { payloadOf } from "./errors.ts";
import type { Handle } from "./handles.ts";

/** What a policy says of an object, by one of its rules. */
export interface Finding {
  /** One word, such as `owner-label`. */
  rule: string;
  /** `fail` and `error`, for a rule that could not be decided, fail a check. No finding says the same as `pass`. */
  result: "fail" | "warn" | "pass" | "skip" | "error";
  message?: string;
  /** The default is `medium`. */
  severity?: "info" | "low" | "medium" | "high" | "critical";
  /** What reports group it under. */
  category?: string;
  /** A JSON pointer to what is wrong, or to where it is missing. SARIF shows its line. */
  field?: string | undefined;
  /** The one container that it is about. A waiver for that covers the whole finding, so report each on its own. */
  container?: string | undefined;
  /** The image that it is about, or that of its container. A waiver can name it. */
  image?: string | undefined;
}

/**
 * - `deleted`: the object no longer exists.
 * - `unselected`: the object has changed, and no longer matches the subscription's selectors.
 * - `unsubscribed`: the subscription or a grant has changed, and no longer covers the object.
 */
export type DeleteReason = "deleted" | "unselected" | "unsubscribed";

/** The circumstances of a call. It can be used until that call ends. */
export class KubeEvent {
  readonly #handle: Handle<host.Event>;

  constructor(handle: Handle<host.Event>) {
    this.#handle = handle;
  }

  /** The name of the subscription that the object belongs to. */
  get subscription(): string {
    return this.#handle.get().subscription();
  }

  /** Identifies the event, in the form of a UUID. A repeat has the same id, also after a restart or a failover. */
  get id(): string {
    return this.#handle.get().id();
  }

  /** Whether this add is no news: the object was handled before a restart, or existed when the subscription began. */
  get initial(): boolean {
    return this.#handle.get().initial();
  }

  /** Whether this event stands for several changes, or may do so because a relist found it. */
  get merged(): boolean {
    return this.#handle.get().merged();
  }

  /** Whether this is a delete that the host inferred, so that the object may have changed before it went. */
  get finalStateUnknown(): boolean {
    return this.#handle.get().finalStateUnknown();
  }

  /** Whether this is a delete with the reason `unsubscribed`. It never makes a request. */
  get unsubscribed(): boolean {
    return this.#handle.get().unsubscribed();
  }

  /** For a resync: `periodic`, `requeue`, `requested`, `configuration`, `lookup`, `owned` or `reload`, so far. */
  get cause(): string | undefined {
    return this.#handle.get().cause();
  }

  /** 1, plus the number of calls in a row that have failed for this object. */
  get attempt(): number {
    return this.#handle.get().attempt();
  }

  /** For a delete, why the object has left. With a selector on the subscription, it can cost one request. */
  deleteReason(): DeleteReason | undefined {
    let reason: string | undefined;
    try {
      reason = this.#handle.get().deleteReason();
    } catch (thrown) {
      throw new Error(payloadOf(thrown));
    }
    return reason === undefined || reason === "deleted" || reason === "unselected" ? reason : "unsubscribed";
  }

  /** Asks the cluster whether the object exists now. In a delete, true means that it only left the subscription. */
  stillExists(): boolean {
    try {
      return this.#handle.get().stillExists();
    } catch (thrown) {
      throw new Error(payloadOf(thrown));
    }
  }

  /**
   * Reports a finding on this call's object, which takes `policy: true`. If the call succeeds, its findings replace
   * the earlier ones. The object is evaluated again whenever a change matches what the call looked up in a cache.
   */
  report(finding: Finding): void {
    this.#handle.get().report(toJson(finding, "the finding"));
  }

  /** If this call succeeds, has the object resynced after the delay, in place of any earlier such request. */
  requeueAfter(milliseconds: number): void {
    this.#handle.get().requeueAfter(toMilliseconds(milliseconds));
  }
}
