import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sdkFolder, workFolder } from "./project.mjs";

const WASI_VERSION = "0.2.12";
const WASI_WIT = join(sdkFolder, "node_modules/@bytecodealliance/jco/lib/wit/builtin", WASI_VERSION);
const PLUGIN_WIT = ".kubehook/wit/plugin.wit";

// The engine has no file API, so the SDK binds wasi:filesystem itself.
const WORLD = `package kubehook:js;

world plugin {
    include kubehook:plugin/plugin-with-mutation@0.1.1;
    import wasi:filesystem/preopens@${WASI_VERSION};
}
`;

/**
 * @typedef {object} World
 * @property {string} wit The folder of its WIT.
 * @property {string} cache A folder for results that last until the WIT or the tools change.
 */

/**
 * Writes the world that a plugin is built for, and its TypeScript types, unless they are up to date.
 *
 * @returns {Promise<World>}
 */
export async function writeWorld() {
  const digest = createHash("sha256")
    .update(WORLD)
    .update(await readFile(PLUGIN_WIT))
    .update(await readFile(join(sdkFolder, "package-lock.json")))
    .digest("hex");
  const world = { wit: join(workFolder, "wit"), cache: join(workFolder, `cache-${digest.slice(0, 16)}`) };
  if (existsSync(world.cache)) return world;

  await rm(workFolder, { recursive: true, force: true });
  await cp(PLUGIN_WIT, join(world.wit, "deps/kubehook/plugin.wit"));
  for (const name of ["wasi-clocks", "wasi-filesystem", "wasi-io"]) {
    await cp(join(WASI_WIT, name), join(world.wit, "deps", name), { recursive: true });
  }
  await writeFile(join(world.wit, "world.wit"), WORLD);
  const { generateGuestTypes, writeFiles } = await import("@bytecodealliance/jco-transpile");
  await writeFiles(await generateGuestTypes(world.wit, { outDir: join(workFolder, "types"), guest: true }));
  await mkdir(world.cache);
  return world;
}
