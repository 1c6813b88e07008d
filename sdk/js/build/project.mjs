import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";

/** A mistake in the plugin, which is shown without the build's own stack. */
export class BuildError extends Error {}

export const sdkFolder = resolve(".kubehook/sdk");

/** Where everything that the build generates lies. */
export const workFolder = resolve(".kubehook/js");

/** The plugin's main file. */
export function mainFile() {
  const [found, other] = ["plugin.js", "plugin.ts"].filter((name) => existsSync(name));
  if (!found) throw new BuildError("there is no plugin.js or plugin.ts in this folder");
  if (other) throw new BuildError("there is both a plugin.js and a plugin.ts: remove one");
  return resolve(found);
}

/** @returns {Promise<string | undefined>} */
export async function packageVersion() {
  return existsSync("package.json") ? JSON.parse(await readFile("package.json", "utf8")).version : undefined;
}
