//! Refuses a module that cargo built from source that has changed since.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Compares the module's time with those of the files in cargo's dep-info. A module that has no dep-info passes.
pub fn check_is_current(module: &Path) -> Result<(), String> {
    let Some((dep_info, command)) = find_dep_info(module) else { return Ok(()) };
    let Ok(rule) = fs::read_to_string(dep_info) else { return Ok(()) };
    let built = modified(module);
    match prerequisites(&rule).into_iter().find(|source| source.is_file() && modified(source) > built) {
        Some(source) => Err(format!(
            "{} is older than its source: {} has changed\nrun: {command}",
            module.display(),
            source.display()
        )),
        None => Ok(()),
    }
}

/// Where the module's dep-info would be, and the command that builds the module again.
fn find_dep_info(module: &Path) -> Option<(PathBuf, String)> {
    let module = module.canonicalize().ok()?;
    let folder = module.parent()?;
    if folder.ends_with("target/plugins") {
        // `make build` copies the shipped plugins to this folder.
        let crate_name = module.file_stem()?.to_str()?.replace('-', "_");
        return Some((folder.join(format!("../wasm32-wasip2/plugin/{crate_name}.d")), "make build".to_owned()));
    }
    let profile = folder.ancestors().find(|folder| folder.parent().is_some_and(|up| up.ends_with("wasm32-wasip2")))?;
    let profile = match profile.file_name()?.to_str()? {
        "debug" => String::new(),
        "release" => " --release".to_owned(),
        name => format!(" --profile {name}"),
    };
    let examples = if folder.ends_with("examples") { " --examples" } else { "" };
    Some((module.with_extension("d"), format!("cargo build --target wasm32-wasip2{profile}{examples}")))
}

/// The paths after the colon of a Makefile rule, in which a backslash escapes a space.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let (_, paths) = rule.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default();
    paths.replace("\\ ", "\0").split(' ').map(|path| path.replace('\0', " ").into()).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
