//! Builds a Rust plugin.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::files::{self, Files};
use crate::tools::Tool;
use crate::{Error, Project, Result, Sdks};

const TARGET: &str = "wasm32-wasip2";
const WORKLOADS: &str = "workloads";
const HOW_TO_GET: &str = "a Rust plugin needs Rust 1.95 or later: see https://rustup.rs";
const CARGO: Tool = Tool { program: "cargo", how_to_get: HOW_TO_GET };
const RUSTC: Tool = Tool { program: "rustc", how_to_get: HOW_TO_GET };

/// One of cargo's messages.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

/// The crate `kubehook-workloads`, as a subfolder of the SDK.
pub fn workload_helpers(sdks: &Sdks) -> Result<Files> {
    Ok(sdks.library(WORKLOADS)?.into_iter().map(|(path, bytes)| (Path::new(WORKLOADS).join(path), bytes)).collect())
}

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let libraries = project.tool(RUSTC, &["--print", "target-libdir"]).args(["--target", TARGET]).output()?;
    if !Path::new(libraries.trim_end()).is_dir() {
        return Err(Error::Project(format!(
            "Rust's {TARGET} target is not installed\nrun: rustup target add {TARGET}"
        )));
    }
    let cargo = project.tool(CARGO, &["build"]).args(["--release", "--lib", "--target", TARGET]);
    // Only cargo knows where its output goes, since a workspace or a setting may move it.
    let messages = cargo.args(["--message-format", "json-render-diagnostics"]).output()?;
    let artifacts = messages.lines().rev().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let module = artifacts.flat_map(|built| built.filenames).find(|file| file.extension() == Some("wasm".as_ref()));
    let no_module = || Error::InvalidComponent("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`".to_owned());
    files::read(&module.ok_or_else(no_module)?)
}
