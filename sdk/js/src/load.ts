// The plugin's top level runs once, during the build. Every instance starts from a snapshot of what it left.

import { toFailure } from "./failure.ts";
import { isPlugin, type Plugin } from "./plugin.ts";

/** Runs the plugin's main file. What goes wrong is printed for build/component.mjs to find. */
export async function load(): Promise<Plugin> {
  // The engine would stop the build without saying where. A library may keep this function, so it has to work later.
  const { random } = Math;
  let isBuilding = true;
  Math.random = () => {
    if (isBuilding) throw new Error("Math.random() cannot be used during the build: call it in `init`");
    return random();
  };
  try {
    const exported = (await import("kubehook-main-file")).default;
    if (!isPlugin(exported)) throw new TypeError("the main file must `export default definePlugin({ … })`");
    return exported;
  } catch (thrown) {
    console.error(`kubehook-load-error ${JSON.stringify(toFailure(thrown).val)}`);
    throw thrown;
  } finally {
    isBuilding = false;
  }
}
