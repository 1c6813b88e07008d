// Prints a line for each event. When a ConfigMap is added or updated, it also runs the errand that its `do` annotation
// names. Deployments go to a reconciler instead. At admission, which has no stdout, it logs the request.

import { admission, definePlugin, type KubeEvent, type KubeObject, log, schedule, state } from "kubehook";
import { judge, print, runErrand } from "./errands.ts";
import { reconcile } from "./reconciler.ts";
import { logRequest, protect, publish } from "./review.ts";

export default definePlugin({
  policy: true,
  namespaceLocal: true,
  durableState: true,
  concurrency: 2,
  subscriptions: [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      name: "maps",
      operations: ["CREATE", "UPDATE", "DELETE"],
      indexes: { team: { label: "team" } },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      name: "workloads",
      namespaceSelector: "!frozen",
      events: ["add", "update"],
      owns: [{ apiVersion: "v1", kind: "Pod" }],
      onChange: reconcile,
    },
  ],
  needs: {
    kubernetes: [
      { apiVersion: "v1", kind: "Secret", verbs: ["patch"] },
      { apiVersion: "apps/v1", kind: "Deployment", subresource: "scale", verbs: ["patch"] },
    ],
  },

  onAdd(event, object) {
    if (admission.isActive()) logRequest();
    else announce("add", event, object, { initial: event.initial });
    return runErrand(event, object);
  },

  onUpdate(event, old, object) {
    announce("update", event, object, { oldNote: noteOf(old), oldPartial: old.partial, merged: event.merged });
    return runErrand(event, object);
  },

  onResync(event, object) {
    announce("resync", event, object, { cause: event.cause });
    judge(event, object);
  },

  onDelete(event, object) {
    if (admission.isActive()) return protect(event, object);
    const { finalStateUnknown, unsubscribed } = event;
    announce("delete", event, object, { finalStateUnknown, stillExists: event.stillExists(), unsubscribed });
  },

  onFinalize(event, object) {
    announce("finalize", event, object, { terminating: object.terminating });
  },

  onMutate: (_event, map) => publish(map),

  onSynced() {
    log.info("synced");
  },

  onTimer(name) {
    print({ timer: name });
    schedule.cancel(name);
  },

  onConfigure(maps) {
    for (const { name, data } of maps) print({ configured: name, data });
  },

  async onRequest(request) {
    const headers = { "x-query": new URL(request.url).search.slice(1), "x-to": request.headers.get("x-from") ?? "" };
    return new Response(await request.arrayBuffer(), { status: 201, headers });
  },
});

/** The count of calls is in `state`, so it goes on across a restart, and across a reload into another language. */
function announce(what: string, event: KubeEvent, object: KubeObject, more: object): void {
  const calls = (state.get<number>("calls") ?? 0) + 1;
  state.set("calls", calls);
  const { subscription, id, attempt } = event;
  const { name, partial } = object;
  const reason = event.deleteReason();
  print({ event: what, subscription, name, id, reason, partial, note: noteOf(object), attempt, calls, ...more });
}

/** A partial object may lack its annotations, and reading one would then throw. */
function noteOf(object: KubeObject): string | undefined {
  return object.lacks("/metadata/annotations/note") ? undefined : object.annotation("note");
}
