// Compiles async functions to generators, since the engine's own make promises that src/promises.ts cannot track.

import * as esbuild from "esbuild";
import { parseSync } from "oxc-parser";

/** @typedef {{ code: string, map: string }} MappedCode */

/**
 * esbuild refuses to do this to a module that awaits at its top level, so the top level moves into a function first.
 *
 * @param {MappedCode} bundle A module that ends in one `export { … }`.
 * @returns {Promise<MappedCode>}
 */
export async function lowerAsyncFunctions({ code, map }) {
  const { program, module } = parseSync("bundle.mjs", code);
  // The bundler renames an exported variable if the plugin has one of the same name.
  const exported = module.staticExports.flatMap(({ entries }) => entries);
  const members = exported.map(({ exportName, localName }) => `${exportName.name}: ${localName.name}`).join(", ");
  const names = exported.map(({ exportName }) => exportName.name).join(", ");

  const imports = [];
  let body = "";
  for (const { type, start, end } of program.body) {
    if (type !== "ImportDeclaration" && type !== "ExportNamedDeclaration") continue;
    const statement = code.slice(start, end);
    if (type === "ImportDeclaration") imports.push(statement);
    // Spaces take the statement's place, so that the source map stays true.
    body += code.slice(body.length, start) + statement.replace(/[^\n]/g, " ");
  }
  body += code.slice(body.length);

  const wrapped = [
    `async function kubehookMain() {${body}`,
    `return { ${members} }; }`,
    ...imports,
    `//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}`,
  ];
  const lowered = await esbuild.transform(wrapped.join("\n"), {
    target: "es2024",
    supported: { "async-await": false, "async-generator": false, "for-await": false },
    sourcemap: "external",
    sourcesContent: false,
  });
  const ending = `const { ${names} } = await kubehookMain();\nexport { ${names} };\n`;
  return { code: lowered.code + ending, map: lowered.map };
}
