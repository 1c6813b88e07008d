// The tests name lines of this file.

/** @param {string} json */
export function readReplicas(json) {
  return JSON.parse(json).spec.replicas;
}

export async function rejectLater() {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  throw new RangeError("too late");
}

/** @param {() => void} action */
export function wrap(action) {
  try {
    action();
  } catch (cause) {
    throw new Error("cannot go on", { cause });
  }
}

/** @returns {number} */
export function recurse() {
  return recurse() + 1;
}

export async function failSoon() {
  await null;
  throw new RangeError("too soon");
}

const atTopLevel = await Promise.resolve(1);

export async function* numbers() {
  yield await Promise.resolve(atTopLevel);
}
