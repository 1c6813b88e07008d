import type { KubeEvent } from "./event.ts";
import type { Manifest, Subscription } from "./manifest.ts";
import type { KubeObject } from "./object.ts";

/** One of the settings' `configMaps`, as it is now. */
export interface LiveConfigMap {
  namespace: string;
  name: string;
  data: Record<string, string>;
  /** In base64. */
  binaryData: Record<string, string>;
}

/** A whole object as plain data. A handler may declare a type of its own in place of this one. */
// biome-ignore lint/suspicious/noExplicitAny: with `unknown`, each step of a path would need a cast.
export type ObjectBody = Record<string, any>;

type Done = void | Promise<void>;

/** The handlers for objects, of which any may be left out or be async. */
export interface ObjectHandlers {
  /** Add, update and resync all come here, unless their own handlers are written. */
  onChange?(event: KubeEvent, object: KubeObject): Done;
  /** An object exists that the plugin has not been told of. */
  onAdd?(event: KubeEvent, object: KubeObject): Done;
  /** An object changed. `old` is the version that the plugin last finished with, and may be partial. */
  onUpdate?(event: KubeEvent, old: KubeObject, object: KubeObject): Done;
  /** Nothing changed, but it is time to look at the object again. */
  onResync?(event: KubeEvent, object: KubeObject): Done;
  /** An object was deleted, or left the subscription. `object` is its last known state, and may be partial. */
  onDelete?(event: KubeEvent, object: KubeObject): Done;
  /**
   * An object of a subscription with `finalizer: true` is being deleted, or no longer matches its selectors.
   * The host releases it once this succeeds. It may be called more than once.
   * A plugin with such a subscription does not load without it.
   */
  onFinalize?(event: KubeEvent, object: KubeObject): Done;
  /**
   * An object is being created or updated, and the plugin is granted `mutate` on it. Edit `body` in place.
   * The call may be repeated on its own result, and must then change nothing. The object may have no name yet.
   *
   * Returning another object fails the call. An integer too large for a number stays exact unless it is changed.
   */
  onMutate?(event: KubeEvent, body: ObjectBody): Done;
}

const OBJECT_HANDLERS = ["onChange", "onAdd", "onUpdate", "onResync", "onDelete", "onFinalize", "onMutate"] as const;

/**
 * A manifest and handlers, of which any may be left out or be async.
 *
 * An instance gets one call at a time. A trap, a timeout or a reload resets every variable and calls `init` again:
 * keep in `state` what must outlive that.
 */
export interface Plugin<Config = unknown> extends Manifest, ObjectHandlers {
  /**
   * What the plugin watches. A subscription that has any handler of its own gets none of the plugin's.
   *
   * The settings can replace the subscriptions. An event then goes to the one with the same `name`, or else to the one
   * for the same group and kind. Another kind goes to the plugin's handlers, or else to the only subscription that has
   * any. If none applies, the call fails permanently.
   */
  subscriptions?: readonly (Subscription & ObjectHandlers)[];
  /** Starts an instance, with the settings' raw `config` or `{}`. After a `PermanentError` the plugin does not load. */
  init?(config: Config): Done;
  /** This version of the plugin has had one call for every object that existed when it started. */
  onSynced?(): Done;
  /** A timer from `schedule` is due. */
  onTimer?(name: string): Done;
  /** The settings' `configMaps` that exist, after `init` and after each change. On an error the last good ones stay. */
  onConfigure?(configMaps: LiveConfigMap[]): Done;
  /**
   * The host took a `POST` for this plugin, as its settings' `inbound` allows. The call is never repeated:
   * after an error the sender gets a 503, or a 500 if it is permanent.
   */
  onRequest?(request: Request): Response | Promise<Response>;
}

const TYPE_OF_KEY: Record<keyof Plugin, string> = {
  name: "string",
  version: "string",
  policy: "boolean",
  namespaceLocal: "boolean",
  durableState: "boolean",
  concurrency: "number",
  subscriptions: "object",
  needs: "object",
  init: "function",
  onChange: "function",
  onAdd: "function",
  onUpdate: "function",
  onResync: "function",
  onDelete: "function",
  onSynced: "function",
  onTimer: "function",
  onFinalize: "function",
  onMutate: "function",
  onConfigure: "function",
  onRequest: "function",
};

const defined = new WeakSet<object>();

/** Makes what the main file exports by default. An unknown key fails the build: a misspelt handler would never run. */
export function definePlugin<Config = unknown>(plugin: Plugin<Config>): Plugin<Config> {
  for (const [key, value] of Object.entries(plugin)) {
    if (!Object.hasOwn(TYPE_OF_KEY, key)) {
      throw new TypeError(`a plugin has no key \`${key}\`, only ${Object.keys(TYPE_OF_KEY).join(", ")}`);
    }
    const expected = TYPE_OF_KEY[key as keyof Plugin];
    if (value !== undefined && typeof value !== expected) {
      throw new TypeError(`\`${key}\` must be of the type ${expected}, not ${typeof value}`);
    }
  }
  for (const subscription of plugin.subscriptions ?? []) checkHandlers(subscription, plugin);
  defined.add(plugin);
  return plugin;
}

/** The host checks a subscription's other keys. It never sees the functions. */
function checkHandlers(subscription: Subscription & ObjectHandlers, plugin: ObjectHandlers): void {
  for (const [key, value] of Object.entries(subscription)) {
    if (typeof value === "function" && !OBJECT_HANDLERS.some((name) => name === key)) {
      throw new TypeError(`a subscription has no handler \`${key}\`, only ${OBJECT_HANDLERS.join(", ")}`);
    }
  }
  const { onChange, onResync } = hasHandlers(subscription) ? subscription : plugin;
  if (subscription.owns?.length && !onChange && !onResync) {
    throw new TypeError(`a change of what a ${subscription.kind} owns is a resync: handle it with \`onChange\``);
  }
}

export function hasHandlers(handlers: ObjectHandlers): boolean {
  return OBJECT_HANDLERS.some((name) => handlers[name] !== undefined);
}

export function isPlugin(value: unknown): value is Plugin {
  return defined.has(value as object);
}
