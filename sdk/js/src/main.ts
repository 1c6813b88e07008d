// The component's exports.

import type * as hostHandlers from "kubehook:plugin/handlers@0.1.1";
import type * as hostHooks from "kubehook:plugin/hooks@0.1.1";
import type * as hostMutation from "kubehook:plugin/mutation@0.1.1";
import { call, type Outcome } from "./call.ts";
import { loadConfig } from "./config.ts";
import { PermanentError } from "./errors.ts";
import { KubeEvent } from "./event.ts";
import { installFetch } from "./fetch.ts";
import { Handle } from "./handles.ts";
import { answer } from "./inbound.ts";
import { load } from "./load.ts";
import { mutate } from "./mutation.ts";
import { KubeObject } from "./object.ts";
import type { LiveConfigMap, ObjectHandlers } from "./plugin.ts";
import { trackPromises } from "./promises.ts";
import { routerOf } from "./routing.ts";
import { current } from "./subscriptions.ts";
import { trackTimers } from "./timers.ts";

/** An interface of the WIT, with each failure returned where the generated types would have it thrown. */
type Exported<Interface> = {
  [Name in keyof Interface]: Name extends "manifest"
    ? Interface[Name]
    : Interface[Name] extends (...parameters: infer Parameters) => infer T
      ? (...parameters: Parameters) => Outcome<T> | Promise<Outcome<T>>
      : never;
};

trackPromises();
trackTimers();
installFetch();
const plugin = await load();
const route = routerOf(plugin);

const lentEvent = (event: hostHandlers.Event) => new KubeEvent(new Handle(event));
const lent = (object: hostHandlers.Object) => new KubeObject(new Handle(object));

export const handlers: Exported<typeof hostHandlers> = {
  manifest() {
    const { name = KUBEHOOK_PROJECT.name, version = KUBEHOOK_PROJECT.version, policy = false } = plugin;
    const { namespaceLocal, durableState, concurrency, subscriptions, needs } = plugin;
    return JSON.stringify({ name, version, policy, namespaceLocal, durableState, concurrency, subscriptions, needs });
  },
  init: (config) =>
    call(() => {
      checkFinalizers();
      const values = JSON.parse(config);
      loadConfig(values);
      return plugin.init?.(values);
    }),
  onAdd: (event, object) =>
    deliver(event, object, (own) => (own.onAdd ?? own.onChange)?.call(own, lentEvent(event), lent(object))),
  onUpdate: (event, old, object) =>
    deliver(event, object, (own) =>
      own.onUpdate
        ? own.onUpdate(lentEvent(event), lent(old), lent(object))
        : changeHandler(own, event)?.call(own, lentEvent(event), lent(object)),
    ),
  onResync: (event, object) =>
    deliver(event, object, (own) =>
      (own.onResync ?? changeHandler(own, event))?.call(own, lentEvent(event), lent(object)),
    ),
  onDelete: (event, object) => deliver(event, object, (own) => own.onDelete?.(lentEvent(event), lent(object))),
  onSynced: () => call(() => plugin.onSynced?.()),
};

export const hooks: Exported<typeof hostHooks> = {
  onTimer: (name) => call(() => plugin.onTimer?.(name)),
  onFinalize: (event, object) => deliver(event, object, (own) => own.onFinalize?.(lentEvent(event), lent(object))),
  onConfigure: (json) => call(() => plugin.onConfigure?.(JSON.parse(json).map(withEmptyData))),
  onRequest: (query, headers, body) => call(() => answer(plugin, query, headers, body)),
};

export const mutation: Exported<typeof hostMutation> = {
  onMutate: (event, object) => deliver(event, object, (own) => mutate(plugin, own, lentEvent(event), lent(object))),
};

/** Runs a call with the handlers of the event's subscription. */
function deliver<T>(
  event: hostHandlers.Event,
  object: hostHandlers.Object,
  run: (own: ObjectHandlers) => T | Promise<T>,
) {
  return call(() => run(route?.(event.subscription(), object.apiVersion(), object.kind()) ?? plugin));
}

/** For an update or a resync that has no handler of its own. In a policy, doing nothing would clear the findings. */
function changeHandler(own: ObjectHandlers, event: hostHandlers.Event): ObjectHandlers["onChange"] {
  return own.onChange ?? (event.reevaluation() ? own.onAdd : undefined);
}

/** Without a handler, the host would release each object with nothing cleaned up. */
function checkFinalizers(): void {
  for (const { name, apiVersion, kind, finalizer } of current()) {
    if (!finalizer || (route?.(name, apiVersion, kind) ?? plugin).onFinalize) continue;
    throw new PermanentError(
      `subscription \`${name}\` has a finalizer, but the plugin has no finalize handler\n` +
        "write `onFinalize`, or set `finalizer: false` and run `kubehook release`",
    );
  }
}

/** The host sends null for a ConfigMap that has no data of one sort. */
function withEmptyData({ namespace, name, data, binaryData }: LiveConfigMap): LiveConfigMap {
  return { namespace, name, data: data ?? {}, binaryData: binaryData ?? {} };
}
