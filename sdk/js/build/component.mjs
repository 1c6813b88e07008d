import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { componentize as runComponentize } from "@bytecodealliance/componentize-js";
import { _addPreopen } from "@bytecodealliance/preview2-shim/filesystem";
import { BuildError, sdkFolder } from "./project.mjs";

const GENERATOR_BYTES = 512 * 2 ** 20;

/** @typedef {{ spliceBindings(...options: unknown[]): { jsBindings: string } }} Splicer */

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
  // componentize-js has no options for what follows, so it is done to its generator, which the lock file pins.
  const entry = import.meta.resolve("@bytecodealliance/componentize-js");
  const { splicer } = await import(new URL("../lib/spidermonkey-embedding-splicer.js", entry).href);
  reserveMemory(splicer);
  adaptBindings(splicer, join(world.cache, "bindings"));
  try {
    const built = await runComponentize({ sourcePath, witPath: world.wit, disableFeatures: ["http", "fetch-event"] });
    return built.component;
  } catch (error) {
    throw explain(String(error)) ?? error;
  }
}

/**
 * The generator grows its memory in thousands of small steps, and Node.js collects garbage at each, for two thirds of
 * the build's time. One large argument has it grow at once.
 *
 * @param {Splicer} splicer
 */
function reserveMemory(splicer) {
  try {
    splicer.spliceBindings(new Uint8Array(GENERATOR_BYTES), [], "not WIT", undefined, undefined, false);
  } catch {
    // It refuses the WIT, and keeps the memory.
  }
}

/**
 * Puts prelude.js ahead of the generated bindings, and keeps them for the next build.
 *
 * @param {Splicer} splicer
 * @param {string} cacheFile
 */
function adaptBindings(splicer, cacheFile) {
  const generate = splicer.spliceBindings;
  splicer.spliceBindings = (...options) => {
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
  const [, source, name] = /unknown imported function: '[^/]*\/([^@']*)[^']*' '(.*)'/.exec(report) ?? [];
  if (!name) return undefined;
  return new BuildError(
    `the plugin's top level runs during the build, so it cannot use the host's ${source} (${name}): do that in \`init\``,
  );
}
