import type { Failure } from "kubehook:plugin/handlers@0.1.1";
import { toFailure } from "./failure.ts";
import { expireHandles } from "./handles.ts";
import { afterPendingPromises, hasLoosePromises, NativePromise, takeUnhandledRejection } from "./promises.ts";
import { cancelTimers } from "./timers.ts";

/** A WIT `result`, as the bindings take it. */
export type Outcome<T> = { tag: "ok"; val: T } | { tag: "err"; val: Failure };

/** Runs one call from the host to its end. Nothing may be thrown past here, since that would trap. */
export function call<T>(handler: () => T | Promise<T>): Outcome<T> | Promise<Outcome<T>> {
  let returned: T | Promise<T>;
  try {
    returned = handler();
  } catch (thrown) {
    returned = NativePromise.reject(thrown);
  }
  // Most handlers are not async, and a promise would be much of their cost.
  if (returned === undefined && !hasLoosePromises()) return finish({ tag: "ok", val: returned as T });

  return new NativePromise((resolve) => {
    const end = (outcome: Outcome<T>) => afterPendingPromises(() => resolve(finish(outcome)));
    NativePromise.resolve(returned).then(
      (val) => end({ tag: "ok", val }),
      (thrown) => end({ tag: "err", val: toFailure(thrown) }),
    );
  });
}

/** A rejection that nothing has handled fails a call that would otherwise succeed. */
function finish<T>(outcome: Outcome<T>): Outcome<T> {
  const rejection = takeUnhandledRejection();
  expireHandles();
  cancelTimers();
  return rejection && outcome.tag === "ok" ? { tag: "err", val: toFailure(rejection) } : outcome;
}
