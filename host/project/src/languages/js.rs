//! Builds a JavaScript or TypeScript plugin.

use crate::files::{self, Files};
use crate::tools::{Tool, contents};
use crate::{Error, Project, Result};

const HOW_TO_GET: &str = "a JavaScript plugin needs Node.js 20 or later, with npm: see https://nodejs.org";
const NODE: Tool = Tool { program: "node", how_to_get: HOW_TO_GET };
const NPM: Tool = Tool { program: "npm", how_to_get: HOW_TO_GET };
const QUIET_FLAGS: [&str; 3] = ["--no-audit", "--no-fund", "--loglevel=error"];

/// Makes TypeScript use the SDK's types without checking the SDK's code, as it does for an installed package.
///
/// The SDK imports the WIT's types, which only the first build generates, and may not suit a project's own options.
pub fn disable_type_checks(sdk: &mut Files) {
    for (_, source) in sdk.iter_mut().filter(|(path, _)| path.extension() == Some("ts".as_ref())) {
        *source = [b"// @ts-nocheck\n", source.as_slice()].concat();
    }
}

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let sdk = project.managed_path("sdk");
    project.run_unless_current(&sdk.join("node_modules"), contents(&[&sdk.join("package-lock.json")]), || {
        eprintln!("installing the build tools in {}", sdk.display());
        project.tool(NPM, &["ci"]).args(QUIET_FLAGS).current_dir(&sdk).run()
    })?;
    let [package, lock, modules] =
        ["package.json", "package-lock.json", "node_modules"].map(|name| project.folder().join(name));
    if package.exists() {
        project.run_unless_current(&modules, contents(&[&package, &lock]), || {
            project.tool(NPM, &["install"]).args(QUIET_FLAGS).run()?;
            // npm makes none if there are no dependencies.
            std::fs::create_dir_all(&modules).map_err(Error::at(&modules))
        })?;
    }
    project.tool(NODE, &[".kubehook/sdk/build.mjs"]).args([project.compiler_output()]).run()?;
    files::read(&project.compiler_output())
}
