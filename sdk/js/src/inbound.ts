import type * as hooks from "kubehook:plugin/hooks@0.1.1";
import type { Plugin } from "./plugin.ts";

/** Hands a request that the host took to `onRequest`, in the terms of `fetch`. */
export async function answer(
  plugin: Plugin,
  query: string,
  headers: [string, string][],
  body: Uint8Array,
): Promise<hooks.Response> {
  const request = new Request(`http://kubehook/${query && `?${query}`}`, {
    method: "POST",
    headers,
    body: body as BodyInit,
  });
  const response = plugin.onRequest
    ? await plugin.onRequest(request)
    : new Response("this plugin takes no requests\n", { status: 404 });
  if (!(response instanceof Response)) throw new TypeError("`onRequest` must return a Response");
  return {
    status: response.status,
    headers: [...response.headers],
    body: new Uint8Array(await response.arrayBuffer()),
  };
}
