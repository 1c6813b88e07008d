// Runs a mutate handler on a copy of an object, and makes a JSON patch of its edits.

import { makePatch } from "kubehook:plugin/admission@0.1.1";
import { toJson } from "./encoding.ts";
import { PermanentError, payloadOf } from "./errors.ts";
import type { KubeEvent } from "./event.ts";
import { hostObject, type KubeObject } from "./object.ts";
import type { ObjectBody, ObjectHandlers, Plugin } from "./plugin.ts";

/** `own` are the handlers of the event's subscription. If they have no `onMutate`, the object stays as it is. */
export async function mutate(plugin: Plugin, own: ObjectHandlers, event: KubeEvent, object: KubeObject) {
  if (!plugin.onMutate && !plugin.subscriptions?.some(({ onMutate }) => onMutate)) {
    throw new PermanentError("it is granted `mutate`, and has no `onMutate`");
  }
  const body = object.json<ObjectBody>();
  const before = JSON.stringify(body);
  const returned: unknown = await own.onMutate?.(event, body);
  // Ignoring a new object, or a patch, would admit the object without its changes.
  if (typeof returned === "object" && returned !== null && returned !== body) {
    throw new PermanentError("`onMutate` must edit its argument in place, and not return another object");
  }
  const after = toJson(body, "the edited object");
  try {
    return makePatch(hostObject(object), before, after);
  } catch (thrown) {
    throw new PermanentError(payloadOf(thrown));
  }
}
