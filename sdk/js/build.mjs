// Builds the plugin in the working directory: node .kubehook/sdk/build.mjs OUTPUT.wasm

import { writeFile } from "node:fs/promises";
import { bundle } from "./build/bundle.mjs";
import { componentize } from "./build/component.mjs";
import { BuildError } from "./build/project.mjs";
import { writeWorld } from "./build/world.mjs";

try {
  const output = process.argv[2];
  const name = process.env.KUBEHOOK_PLUGIN_NAME;
  if (!output || !name) throw new BuildError("this is a step of `kubehook build`: run that");
  const world = await writeWorld();
  await writeFile(output, await componentize(await bundle(name), world));
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
