import { writeFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { join, relative, resolve } from "node:path";
import { decode } from "@jridgewell/sourcemap-codec";
import * as esbuild from "esbuild";
import { lowerAsyncFunctions } from "./async.mjs";
import { BuildError, mainFile, packageVersion, sdkFolder, workFolder } from "./project.mjs";

/**
 * Bundles the plugin, its dependencies and the SDK into one module, beside the `origins.js` that it imports.
 *
 * @param {string} name The plugin's name, unless it gives itself one.
 * @returns {Promise<string>} The module's path.
 */
export async function bundle(name) {
  const outfile = join(workFolder, "bundle.js");
  const { outputFiles, warnings } = await esbuild
    .build({
      entryPoints: [join(sdkFolder, "src/main.ts")],
      outfile,
      write: false,
      bundle: true,
      format: "esm",
      target: "es2024",
      platform: "browser",
      conditions: ["worker", "module"],
      alias: { kubehook: join(sdkFolder, "src/index.ts"), "kubehook-main-file": mainFile() },
      plugins: [leaveToTheEngine],
      define: {
        KUBEHOOK_PROJECT: JSON.stringify({ name, version: await packageVersion() }),
        "process.env.NODE_ENV": '"production"',
      },
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    })
    .catch((/** @type {esbuild.BuildFailure} */ failure) => {
      throw failure.errors ? new BuildError(failure.errors.map(explain).join("\n")) : failure;
    });
  for (const warning of warnings) console.error(`warning: ${explain(warning)}`);
  const bundled = { code: "", map: "" };
  for (const { path, text } of outputFiles) {
    if (path === outfile) bundled.code = text;
    else if (path === `${outfile}.map`) bundled.map = text;
    else throw new BuildError(`a plugin cannot import a stylesheet, which would become ${relative(".", path)}`);
  }
  const { code, map } = await lowerAsyncFunctions(bundled);
  await writeFile(outfile, code);
  await writeFile(join(workFolder, "origins.js"), originsModule(map));
  return outfile;
}

/** @type {esbuild.Plugin} */
const leaveToTheEngine = {
  name: "leave-to-the-engine",
  setup(build) {
    build.onResolve({ filter: /^(kubehook:plugin|wasi:filesystem)\// }, () => ({ external: true }));
    build.onResolve({ filter: /^kubehook-origins$/ }, () => ({ path: "./origins.js", external: true }));
  },
};

/** @param {esbuild.Message} message */
function explain({ text, location }) {
  const missing = /^Could not resolve "(.*)"$/.exec(text)?.[1];
  const cause =
    missing && isBuiltin(missing) ? `"${missing}" is part of Node.js, which a plugin does not run on` : text;
  if (!location) return cause;
  return `${location.file}:${location.line}:${location.column + 1}: ${cause}\n    ${location.lineText.trim().slice(0, 120)}`;
}

/**
 * Cuts a source map down to what src/stack.ts needs, so that the plugin does no decoding.
 *
 * @param {string} sourceMap
 */
function originsModule(sourceMap) {
  /** @type {{ sources: string[], mappings: string }} */
  const { sources, mappings } = JSON.parse(sourceMap);
  const files = sources.map((source) => relative(".", resolve(workFolder, source)));
  const lines = decode(mappings).map((segments) =>
    segments
      .filter(([, file, line], index) => file !== segments[index - 1]?.[1] || line !== segments[index - 1]?.[2])
      .map(([column, file, line = 0]) => [column + 1, file, line + 1].join())
      .join(" "),
  );
  return `export const files = ${JSON.stringify(files)};\nexport const lines = ${JSON.stringify(lines.join(";"))};\n`;
}
