// The component's exports.

import type * as hostHandlers from "kubehook:plugin/handlers@0.1.1";
import type * as hostHooks from "kubehook:plugin/hooks@0.1.1";
import { call, type Outcome } from "./call.ts";
import { PermanentError } from "./errors.ts";
import { KubeEvent } from "./event.ts";
import { installFetch } from "./fetch.ts";
import { Handle } from "./handles.ts";
import { answer } from "./inbound.ts";
import { load } from "./load.ts";
import { KubeObject } from "./object.ts";
import type { LiveConfigMap } from "./plugin.ts";
import { trackPromises } from "./promises.ts";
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

const lentEvent = (event: hostHandlers.Event) => new KubeEvent(new Handle(event));
const lent = (object: hostHandlers.Object) => new KubeObject(new Handle(object));

export const handlers: Exported<typeof hostHandlers> = {
  manifest() {
    const { name = KUBEHOOK_PROJECT.name, version = KUBEHOOK_PROJECT.version, policy = false } = plugin;
    const { namespaceLocal, durableState, subscriptions, needs } = plugin;
    return JSON.stringify({ name, version, policy, namespaceLocal, durableState, subscriptions, needs });
  },
  init: (config) =>
    call(() => {
      checkFinalizers();
      return plugin.init?.(JSON.parse(config));
    }),
  onAdd: (event, object) => call(() => (plugin.onAdd ?? plugin.onChange)?.call(plugin, lentEvent(event), lent(object))),
  onUpdate: (event, old, object) =>
    call(() =>
      plugin.onUpdate
        ? plugin.onUpdate(lentEvent(event), lent(old), lent(object))
        : changeHandler(event)?.call(plugin, lentEvent(event), lent(object)),
    ),
  onResync: (event, object) =>
    call(() => (plugin.onResync ?? changeHandler(event))?.call(plugin, lentEvent(event), lent(object))),
  onDelete: (event, object) => call(() => plugin.onDelete?.(lentEvent(event), lent(object))),
  onSynced: () => call(() => plugin.onSynced?.()),
};

export const hooks: Exported<typeof hostHooks> = {
  onTimer: (name) => call(() => plugin.onTimer?.(name)),
  onFinalize: (event, object) => call(() => plugin.onFinalize?.(lentEvent(event), lent(object))),
  onConfigure: (json) => call(() => plugin.onConfigure?.(JSON.parse(json).map(withEmptyData))),
  onRequest: (query, headers, body) => call(() => answer(plugin, query, headers, body)),
};

/** For an update or a resync that has no handler of its own. In a policy, doing nothing would clear the findings. */
function changeHandler(event: hostHandlers.Event): typeof plugin.onChange {
  return plugin.onChange ?? (event.reevaluation() ? plugin.onAdd : undefined);
}

/** Without a handler, the host would release each object with nothing cleaned up. */
function checkFinalizers(): void {
  const finalized = current().find(({ finalizer }) => finalizer);
  if (finalized && !plugin.onFinalize) {
    throw new PermanentError(
      `subscription \`${finalized.name}\` has a finalizer, but the plugin has no finalize handler\n` +
        "write `onFinalize`, or set `finalizer: false` and run `kubehook release`",
    );
  }
}

/** The host sends null for a ConfigMap that has no data of one sort. */
function withEmptyData({ namespace, name, data, binaryData }: LiveConfigMap): LiveConfigMap {
  return { namespace, name, data: data ?? {}, binaryData: binaryData ?? {} };
}
