//! Builds a C plugin.

use wit_bindgen_c::{Enabled, Opts};

use crate::files::Files;
use crate::tools::{REINSTALL, Tool};
use crate::{Project, Result, Sources, wit};

const SDK_SOURCES: [&str; 11] = [
    "admission",
    "call",
    "defaults",
    "event",
    "exports",
    "failure",
    "generated",
    "guarded",
    "json",
    "object",
    "partial",
];
/// The environment variable that names the user's own compiler.
const COMPILER: &str = "WASI_CC";
const OWN_CLANG: &str = "WASI_CC must name a clang that has wasi-libc: see https://github.com/WebAssembly/wasi-sdk, \
                         or unset it to use the pinned one";
const PYTHON: Tool = Tool {
    program: "python3",
    how_to_get: "a C plugin needs a clang for WASI: install python3 with venv, and kubehook installs Zig's with pip,\n\
                 or set WASI_CC to the clang of https://github.com/WebAssembly/wasi-sdk",
};

pub fn bindings() -> Result<Files> {
    let shortened = |(id, name)| (id, format!("kh_{name}"));
    let options = Opts {
        rename: wit::interfaces()?.into_iter().map(shortened).collect(),
        rename_world: Some("bindings".to_owned()),
        autodrop_borrows: Enabled::Yes,
        no_object_file: true,
        ..Opts::default()
    };
    wit::bindings(options.build(), "")
}

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let compiler = match std::env::var_os(COMPILER).filter(|program| !program.is_empty()) {
        Some(program) => project.command(program, &[], OWN_CLANG),
        None => project.command(project.python_tools(PYTHON)?, &["-m", "ziglang", "cc"], REINSTALL),
    };
    let sources = Sources::of(project);
    let own_files = sources.with_extension("c").filter_map(|path| path.strip_prefix(project.folder()).ok());
    // Editors read this file too.
    let own_flags = project.folder().join("compile_flags.txt").exists().then_some("@compile_flags.txt");
    compiler
        .args(["--target=wasm32-wasi", "-mexec-model=reactor", "-O2", "-I.kubehook/sdk"])
        .args(own_flags)
        .args(SDK_SOURCES.map(|name| format!(".kubehook/sdk/{name}.c")))
        .args(own_files.map(|path| std::path::Path::new(".").join(path)))
        .args(["-o".into(), project.compiler_output()])
        .run()?;
    wit::componentize(&project.compiler_output())
}
