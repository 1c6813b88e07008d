// Finds the rejections that nothing handles. The engine has no `unhandledrejection` event.
//
// The global `Promise` is replaced with a subclass that notes them. build/async.mjs compiles async functions to
// generators, so that their promises are of that class too. This file must have no async function itself.

export const NativePromise = globalThis.Promise;
const { setTimeout } = globalThis;

/** The built-in classes whose methods make promises of the engine's own class. */
const ASYNC_CLASSES = ["Blob", "ReadableStream", "Request", "Response", "SubtleCrypto"];
/** A background loop that never ends must not keep its call from ending. */
const MAX_TURNS = 100;

/** The promises of the running call that have not settled. */
const pending = new Set<object>();
/** The reason of each rejected promise that has no handler. */
const unhandled = new Map<object, unknown>();
let settledCount = 0;
/** Observing a promise makes another, which must not be observed in turn. */
let isObserving = false;

class TrackedPromise<T> extends NativePromise<T> {
  #isHandled = false;

  constructor(executor: ConstructorParameters<typeof Promise<T>>[0]) {
    super(executor);
    if (isObserving) return;
    pending.add(this);
    isObserving = true;
    try {
      super.then(
        () => this.#settle(),
        (reason) => {
          this.#settle();
          if (!this.#isHandled) unhandled.set(this, reason);
        },
      );
    } finally {
      isObserving = false;
    }
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a plugin's own subclass inherits this method.
    return Function.prototype[Symbol.hasInstance].call(this === TrackedPromise ? NativePromise : this, value);
  }

  // biome-ignore lint/suspicious/noThenProperty: this is a promise.
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    // A rejection passes to the new promise, which then needs a handler of its own.
    this.#isHandled = true;
    unhandled.delete(this);
    return super.then(onFulfilled, onRejected);
  }

  #settle(): void {
    pending.delete(this);
    settledCount += 1;
  }
}

/** Replaces the global `Promise`, and makes the web APIs return the new class. */
export function trackPromises(): void {
  Object.defineProperty(TrackedPromise, "name", { value: "Promise" });
  Object.assign(globalThis, { Promise: TrackedPromise });
  for (const name of ASYNC_CLASSES) {
    const { prototype } = Reflect.get(globalThis, name);
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (typeof value === "function" && key !== "constructor") prototype[key] = returningTracked(value);
    }
  }
}

function returningTracked(method: (...parameters: unknown[]) => unknown) {
  return function (this: unknown, ...parameters: unknown[]): unknown {
    const returned = method.apply(this, parameters);
    return returned instanceof NativePromise ? TrackedPromise.resolve(returned) : returned;
  };
}

/** Whether the running call has a promise that may still be rejected, or one that has been. */
export function hasLoosePromises(): boolean {
  return pending.size > 0 || unhandled.size > 0;
}

/** Calls `done` once the pending promises have settled, or only wait for a later time. */
export function afterPendingPromises(done: () => void): void {
  const wait = (turn: number, settledBefore?: number): void => {
    if (pending.size === 0 || settledCount === settledBefore || turn === MAX_TURNS) done();
    else setTimeout(wait, 0, turn + 1, settledCount);
  };
  // The last promise of a handler that awaits all its work settles one job later, so such a call needs no timer.
  NativePromise.resolve().then(() => wait(0));
}

/** Forgets the call's promises, and returns an error for the first rejection that nothing has handled. */
export function takeUnhandledRejection(): Error | undefined {
  if (!hasLoosePromises()) return undefined;
  const first = unhandled.values().next();
  pending.clear();
  unhandled.clear();
  return first.done ? undefined : new Error("a promise that nothing awaits was rejected", { cause: first.value });
}
