// Which handlers an event goes to.
// The administrator's settings may rename or replace the manifest's subscriptions, so a name alone does not tell.

import { PermanentError } from "./errors.ts";
import { hasHandlers, type ObjectHandlers, type Plugin } from "./plugin.ts";

/** Finds the handlers of a subscription that the host runs. */
export type Router = (name: string, apiVersion: string, kind: string) => ObjectHandlers;

/** The plugin's router. It is undefined if no subscription has handlers of its own, so that none is needed. */
export function routerOf(plugin: Plugin): Router | undefined {
  const declared = plugin.subscriptions ?? [];
  const handled = declared.filter(hasHandlers);
  if (handled.length === 0) return undefined;

  return (name, apiVersion, kind) => {
    const named = declared.filter((other) => other.name === name);
    const ofKind = declared.filter((other) => other.kind === kind && groupOf(other.apiVersion) === groupOf(apiVersion));
    const unnamed = ofKind.filter((other) => other.name === undefined);
    const candidates = [named, unnamed, ofKind].find((list) => list.length > 0) ?? [];
    if (candidates.length > 1 && candidates.some(hasHandlers)) {
      const names = candidates.map((other) => `\`${other.name}\``).join(" or ");
      throw new PermanentError(`subscription \`${name}\` could be meant for several handlers; name it ${names}`);
    }
    const [match] = candidates;
    if (match) return hasHandlers(match) ? match : plugin;
    if (hasHandlers(plugin)) return plugin;
    if (handled.length === 1) return handled[0] as ObjectHandlers;
    throw new PermanentError(
      `subscription \`${name}\` is to ${apiVersion} ${kind}, for which the plugin has no handler`,
    );
  };
}

function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, apiVersion.indexOf("/") + 1);
}
