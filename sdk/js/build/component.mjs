import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { componentize as runComponentize } from "@bytecodealliance/componentize-js";
import { _addPreopen } from "@bytecodealliance/preview2-shim/filesystem";
import { BuildError, sdkFolder } from "./project.mjs";

/**
 * Runs a module's top level in the engine, and makes a component of the engine as it then is.
 *
 * @param {string} sourcePath
 * @param {import("./world.mjs").World} world
 * @returns {Promise<Uint8Array>}
 */
export async function componentize(sourcePath, world) {
  // The bindings generator is WASM itself, and sees only the folders that it is given.
  _addPreopen(world.wit, world.wit);
  await adaptBindings(join(world.cache, "bindings"));
  try {
    const built = await runComponentize({ sourcePath, witPath: world.wit, disableFeatures: ["http", "fetch-event"] });
    return built.component;
  } catch (error) {
    throw explain(String(error)) ?? error;
  }
}

/**
 * Puts prelude.js ahead of the generated bindings, and keeps them for the next build, since they are its slowest step.
 * componentize-js has an option for neither, so this wraps its generator.
 *
 * @param {string} cacheFile
 */
async function adaptBindings(cacheFile) {
  const entry = import.meta.resolve("@bytecodealliance/componentize-js");
  const { splicer } = await import(new URL("../lib/spidermonkey-embedding-splicer.js", entry).href);
  const generate = splicer.spliceBindings;
  splicer.spliceBindings = (/** @type {unknown[]} */ ...options) => {
    if (!existsSync(cacheFile)) {
      const generated = generate(...options);
      writeFileSync(`${cacheFile}.part`, serialize(generated));
      renameSync(`${cacheFile}.part`, cacheFile);
    }
    const bindings = deserialize(readFileSync(cacheFile));
    return { ...bindings, jsBindings: readFileSync(join(sdkFolder, "build/prelude.js"), "utf8") + bindings.jsBindings };
  };
}

/**
 * Finds the plugin's own mistake in the engine's long report.
 *
 * @param {string} report
 */
function explain(report) {
  const thrown = /^kubehook-load-error (".*")$/m.exec(report)?.[1];
  if (thrown) return new BuildError(`the plugin's top level failed: ${JSON.parse(thrown)}`);
  return undefined;
}
