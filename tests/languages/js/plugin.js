// Runs the quirk that has the name of the ConfigMap that was added.

import {
  cache,
  cluster,
  defineConfig,
  definePlugin,
  ensureOk,
  files,
  HttpError,
  PermanentError,
  state,
  subresources,
} from "kubehook";
import semver from "semver";
import { failSoon, numbers, readReplicas, recurse, rejectLater, wrap } from "./crashes.js";

/** @import { KubeEvent, KubeObject, ObjectBody } from "kubehook" */

const MORE_THAN_THE_HANDLE_LIMIT = 12_000;
const HOOK = "https://hooks.example.com/secret-path";

/** @type {{ event: KubeEvent, objects: KubeObject[] } | undefined} */
let kept;

/** @param {unknown} line */
const print = (line) => console.log(JSON.stringify(line));

/** @param {() => unknown} action */
async function printError(action) {
  try {
    await action();
    print({ error: "none" });
  } catch (error) {
    print({ error: String(error) });
  }
}

/** @type {Record<string, (event: KubeEvent, map: KubeObject) => void | Promise<void>>} */
const quirks = {
  crash: () => readReplicas("{}"),
  reject: rejectLater,
  wrap: (_, map) => wrap(() => map.field("no-pointer")),
  recurse: () => void recurse(),
  "throw-text": () => Promise.reject("plain text"),
  "throw-object": () => Promise.reject({ token: "hunter2" }),
  "bad-range": () => void new semver.Range("nonsense"),
  "good-range": () => print({ newest: semver.maxSatisfying(["1.2.3", "1.9.0", "2.0.0"], "^1") }),
  report: (event) => event.report({ rule: "any", result: "fail" }),

  "forget-await"() {
    failSoon();
  },
  async "forget-await-in-async"() {
    await null;
    Promise.all([failSoon()]).then(() => print({ reached: true }));
  },
  "forget-rejection": () => void Promise.reject(new PermanentError("never")),
  "forget-fetch": () => void fetch(HOOK).then(ensureOk),
  "forget-body": () => void new Response("not JSON").json(),

  async "handle-late"() {
    const early = failSoon();
    await new Promise((resolve) => setTimeout(resolve, 10));
    await printError(() => early);
    await Promise.allSettled([failSoon()]);
    await Promise.race([null, failSoon(), new Promise((resolve) => setTimeout(resolve, 60_000))]);
    await printError(() => new ReadableStream({ pull: failSoon }).getReader().read());
    for await (const chunk of numbers()) print({ chunk, isPromise: import("semver") instanceof Promise });
  },

  "now-and-chance"() {
    const draws = [Math.random(), crypto.randomUUID()];
    const earlier = state.get("draws") ?? [];
    state.set("draws", draws);
    print({
      now: new Date(),
      repeats: draws.filter((draw) => Array.isArray(earlier) && earlier.includes(draw)).length,
    });
  },

  draw,
  "draw-again": draw,
  "declared-config": () => print(config),
  refusals: () => refusalsWhenBuilt.forEach(print),
  "scale-to-nan": (_, map) => subresources.scale(map, Number("many")),

  keep(event, map) {
    const found = cache.get("configmaps", map);
    kept = { event, objects: [map, ...cache.list("configmaps"), ...(found ? [found] : [])] };
  },

  async "use-kept"() {
    await printError(() => kept?.event.attempt);
    for (const object of kept?.objects ?? []) await printError(() => object.name);
  },

  async "read-many"(_, map) {
    const [unused] = cache.list("configmaps");
    const inUse = cache.get("configmaps", map);
    let read = 0;
    for (const outer of cache.list("configmaps")) {
      for (let round = 0; round < MORE_THAN_THE_HANDLE_LIMIT; round++) {
        if (cache.get("configmaps", map)?.name === inUse?.name) read += 1;
        for (const _ of cache.list("configmaps")) read += 1;
      }
      print({ read, outer: outer.name });
    }
    await printError(() => unused?.name);
  },

  "abandon-lists"() {
    for (let round = 0; round < MORE_THAN_THE_HANDLE_LIMIT; round++) cache.list("configmaps").next();
    print({ abandoned: MORE_THAN_THE_HANDLE_LIMIT });
  },

  "leave-timer"() {
    setTimeout(() => print({ timer: "left" }), 10);
    setInterval(() => print({ timer: "left" }), 10);
  },

  async sleep() {
    const start = Date.now();
    await new Promise((resolve) => setTimeout(resolve, 1000));
    print({ slept: Date.now() - start >= 1000 });
  },

  async "fetch-briefly"() {
    const signal = AbortSignal.any([new AbortController().signal, AbortSignal.timeout(1000)]);
    const error = await fetch(HOOK, { signal }).catch((error) => error);
    print({ reason: error instanceof HttpError && error.reason, isTypeError: error instanceof TypeError });
  },

  "combine-signals"() {
    const [first, second] = [new AbortController(), new AbortController()];
    const signal = AbortSignal.any([first.signal, second.signal]);
    const before = signal.aborted;
    second.abort("sooner");
    first.abort("later");
    print({ before, after: signal.aborted, reason: signal.reason, late: AbortSignal.any([first.signal]).reason });
  },

  async "fetch-badly"() {
    await printError(() => fetch("hooks.example.com/secret-path"));
    await printError(() => fetch(HOOK, { headers: { authorization: "secret\nvalue" } }));
    await printError(() => fetch(HOOK, { signal: AbortSignal.abort(new Error("called off")) }));
  },

  async "fetch-forms"() {
    const empty = await fetch(new Request(HOOK, { method: "PUT", body: new URLSearchParams({ tea: "thé" }) }));
    const bytes = await fetch(new URL(HOOK));
    print({ status: empty.status, text: await empty.text(), bytes: [...new Uint8Array(await bytes.arrayBuffer())] });
  },

  "write-cycle"(_, map) {
    const patch = { self: {} };
    patch.self = patch;
    cluster.mergePatch(map, patch);
  },

  async files() {
    files.createFolder("/out/logs");
    files.write("/out/draft", "a longer text");
    files.write("/out/draft", new Uint8Array([97]));
    files.append("/out/draft", "é");
    files.rename("/out/draft", "/out/logs/final");
    files.remove("/out/old");
    const { size, isFolder } = files.stat("/out/logs/final") ?? {};
    print({ listed: files.list("/out"), size, isFolder, old: files.stat("/out/old") ?? "gone" });
    await printError(() => files.readText("/in/missing"));
    await printError(() => files.write("/in/text", ""));
    await printError(() => files.readText("/inner/text"));
  },
};

let callsOfThisInstance = 0;

/** Waits for a reply, so that the host starts another instance for the next call. */
async function draw() {
  callsOfThisInstance += 1;
  const draws = [Math.random(), crypto.randomUUID()];
  const fresh = draws.map((drawn) => state.compareAndSwap(`drawn/${drawn}`, undefined, true));
  await fetch(HOOK);
  print({ calls: callsOfThisInstance, fresh });
}

const config = defineConfig({ mode: "warn", tags: [], labels: {}, extra: undefined, server: { port: 443, tls: true } });

const pods = { apiVersion: "v1", kind: "Pod" };
const misspelt = { ...pods, onChnage() {} };
const refusalsWhenBuilt = [
  () => config.mode,
  () => defineConfig({}),
  () => definePlugin({ subscriptions: [misspelt] }),
  () => definePlugin({ subscriptions: [{ ...pods, owns: [pods], onAdd() {} }] }),
].map((action) => {
  try {
    return action();
  } catch (error) {
    return { error: String(error) };
  }
});

const services = { apiVersion: "v1", kind: "Service" };

/**
 * It has the name of one of the component's exports, which must not take that export's place.
 *
 * @type {(event: KubeEvent, body: ObjectBody) => Promise<any>}
 */
const mutation = async (_, body) => {
  await new Promise((resolve) => setTimeout(resolve, 1));
  body.template.spec.hostname = "web";
  return body.metadata.name === "copied" ? { ...body } : body;
};

export default definePlugin({
  subscriptions: [
    { apiVersion: "v1", kind: "ConfigMap" },
    { ...services, name: "front", labelSelector: "tier=front", onChange: (_, { name }) => print({ front: name }) },
    { ...services, name: "back", labelSelector: "tier=back", onDelete: (_, { name }) => print({ gone: name }) },
    { apiVersion: "v1", kind: "ServiceAccount", onFinalize: (_, { name }) => print({ finalized: name }) },
    { apiVersion: "v1", kind: "PodTemplate", events: [], operations: ["CREATE"], onMutate: mutation },
  ],
  onAdd: (event, map) => quirks[map.name]?.(event, map),
});
