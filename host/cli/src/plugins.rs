//! The arguments that say which plugins to load.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use etcetera::BaseStrategy;
use kubehook_cluster::{Clock, MemoryCluster};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{Loader, PluginFiles, PluginFolder, RuntimeOptions};
use kubehook_sandbox::Sandbox;

#[derive(clap::Args)]
pub struct PluginArgs {
    /// A folder of plugins, or one .wasm or settings file
    #[arg(value_name = "PLUGINS")]
    path: PathBuf,

    #[command(flatten)]
    pub cache: CacheArgs,
}

#[derive(clap::Args)]
pub struct CacheArgs {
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

    /// The plugins, and a loader for them that has no cluster.
    pub fn offline(&self, options: RuntimeOptions) -> Result<(Vec<PluginFiles>, Loader)> {
        let (_, plugins) = self.open()?;
        if plugins.is_empty() {
            bail!(self.none_found());
        }
        let cluster = Arc::new(MemoryCluster::new(Clock::system()));
        let informers = Informers::new(Arc::<MemoryCluster>::clone(&cluster), Options::default());
        Ok((plugins, Loader::new(self.cache.sandbox()?, cluster, informers, options)?))
    }
}

impl CacheArgs {
    pub fn sandbox(&self) -> Result<Sandbox> {
        let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kubehook"));
        Sandbox::new(self.cache_dir.clone().or_else(default).as_deref())
            .map_err(|error| anyhow!("cannot start the WASM engine: {error:#}"))
    }
}
