//! The arguments that say which plugins to load.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use etcetera::BaseStrategy;
use kubehook_runtime::{PluginFiles, PluginFolder};
use kubehook_sandbox::Sandbox;

#[derive(clap::Args)]
pub struct PluginArgs {
    /// A folder of plugins, or one .wasm or settings file
    #[arg(value_name = "PLUGINS")]
    path: PathBuf,

    /// Where to keep compiled plugins [default: kubehook in the user's cache folder]
    #[arg(long, env = "KUBEHOOK_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl PluginArgs {
    /// The folder, and what it holds now.
    pub fn open(&self) -> Result<(PluginFolder, Vec<PluginFiles>)> {
        let opened =
            PluginFolder::open(&self.path).and_then(|mut folder| folder.scan().map(|plugins| (folder, plugins)));
        opened.with_context(|| format!("cannot read plugins from {}", self.path.display()))
    }

    pub fn none_found(&self) -> String {
        format!("{} holds no plugin: no NAME.wasm, and no NAME.yaml with a `module`", self.path.display())
    }

    pub fn sandbox(&self) -> Result<Sandbox> {
        let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kubehook"));
        Sandbox::new(self.cache_dir.clone().or_else(default).as_deref())
            .map_err(|error| anyhow!("cannot start the WASM engine: {error:#}"))
    }
}
