//! The arguments that say which plugins to load.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use etcetera::BaseStrategy;
use kubehook_cluster::{Clock, MemoryCluster};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{HostPath, Loader, PluginFiles, PluginFolder, RuntimeOptions};
use kubehook_sandbox::Sandbox;

use crate::host_paths;
use crate::registry::RegistryArgs;

#[derive(clap::Args)]
pub struct PluginArgs {
    /// A folder of plugins, or one .wasm or settings file
    #[arg(value_name = "PLUGINS")]
    pub path: PathBuf,

    #[command(flatten)]
    pub cache: CacheArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(clap::Args)]
pub struct CacheArgs {
    /// Where to keep compiled and pulled plugins [default: kubehook in $XDG_CACHE_HOME or ~/.cache]
    ///
    /// The folder can be deleted at any time. Compiled code is not kept there if another user could write to it.
    #[arg(long, env = "KUBEHOOK_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl PluginArgs {
    /// Opens the plugin folder, and returns it with the plugins that it holds now.
    pub fn open(&self) -> Result<(PluginFolder, Vec<PluginFiles>)> {
        let opened =
            PluginFolder::open(&self.path).and_then(|mut folder| folder.scan().map(|plugins| (folder, plugins)));
        opened.with_context(|| format!("cannot read plugins from {}", self.path.display()))
    }

    pub fn no_plugins_message(&self) -> String {
        format!("{} holds no plugin: no NAME.wasm, and no NAME.yaml with a `module`", self.path.display())
    }

    /// The default runtime options, with a registry client for pulling modules.
    pub fn runtime_options(&self) -> RuntimeOptions {
        let mut options = RuntimeOptions::default();
        options.registry = Some(Arc::new(self.registry.open(self.cache.folder())));
        options.host_paths = host_paths::defaults();
        options.host_paths.extend(self.cache.folder().map(|folder| HostPath::read_only("the compile cache", folder)));
        options
    }

    /// Reads the plugins, and creates a loader that needs no cluster.
    pub fn offline(&self, options: RuntimeOptions) -> Result<(Vec<PluginFiles>, Loader)> {
        let (_, plugins) = self.open()?;
        if plugins.is_empty() {
            bail!(self.no_plugins_message());
        }
        Ok((plugins, self.cache.loader(options)?))
    }
}

impl CacheArgs {
    pub fn folder(&self) -> Option<PathBuf> {
        self.cache_dir.clone().or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kubehook")))
    }

    pub fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::new(self.folder().as_deref()).map_err(|error| anyhow!("cannot start the WASM engine: {error:#}"))
    }

    /// Creates a loader whose cluster is empty and in memory.
    pub fn loader(&self, options: RuntimeOptions) -> Result<Loader> {
        let cluster = Arc::new(MemoryCluster::new(Clock::system()));
        let informers = Informers::new(Arc::<MemoryCluster>::clone(&cluster), Options::default());
        Ok(Loader::new(self.sandbox()?, cluster, informers, options)?)
    }
}
