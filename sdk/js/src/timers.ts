// The engine runs timers only while a call waits. One that outlived its call would go off in the middle of some later
// one, and hold a handle until then.

const { setTimeout, setInterval, clearTimeout } = globalThis;

const started = new Set<number>();

/** Makes `setTimeout` and `setInterval` note their timers for `cancelTimers`. */
export function trackTimers(): void {
  const tracked =
    (start: typeof setTimeout) =>
    (...options: Parameters<typeof setTimeout>) => {
      const id = start(...options);
      started.add(id);
      return id;
    };
  Object.assign(globalThis, { setTimeout: tracked(setTimeout), setInterval: tracked(setInterval) });
}

export function cancelTimers(): void {
  if (started.size === 0) return;
  for (const id of started) clearTimeout(id);
  started.clear();
}
