//! `kubehook inspect`.

mod document;
mod text;

use anyhow::Result;
use futures::future::join_all;
use kubehook_runtime::{LoadError, Loader, PluginFiles, PreparedPlugin};

use self::document::{Details, Inspection, Plugin, Shadow};
use crate::exit::Exit;
use crate::logging::print_error;
use crate::plugins::PluginArgs;
use crate::{json, stdout};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the plugins
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    plugins: PluginArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn inspect(args: Args) -> Result<Exit> {
    let (files, loader) = args.plugins.offline(args.plugins.runtime_options())?;
    let plugins = join_all(files.iter().map(|files| inspect_plugin(&loader, files))).await;
    let inspection = Inspection { version: env!("CARGO_PKG_VERSION"), plugins };
    stdout::print(&match args.output {
        Format::Text => text::render(&inspection),
        Format::Json => json::printable(&(serde_json::to_string_pretty(&inspection)? + "\n")),
    })?;

    let mut exit = Exit::Success;
    for plugin in &inspection.plugins {
        if let Some(error) = &plugin.error {
            print_error(format!("plugin `{}` would not load: {error}", plugin.name));
            exit = Exit::Error;
        }
        if let Some(error) = plugin.shadow.as_ref().and_then(|shadow| shadow.error.as_ref()) {
            print_error(format!("the shadow of plugin `{}` would not load: {error}", plugin.name));
            exit = Exit::Error;
        }
    }
    Ok(exit)
}

async fn inspect_plugin(loader: &Loader, files: &PluginFiles) -> Plugin {
    let (details, loaded) = match loader.inspect(files).await {
        Ok(prepared) => (Some(Details::of(&prepared)), try_load(&prepared, files).await),
        Err(error) => (None, Err(error)),
    };
    let shadow = match &files.shadow {
        Some(shadow) => Some(Shadow::of(inspect_shadow(loader, shadow).await)),
        None => None,
    };
    Plugin {
        name: files.name.to_string(),
        module: files.module_path.display().to_string(),
        loads: loaded.is_ok(),
        error: loaded.err().map(|error| error.to_string()),
        details,
        shadow,
    }
}

/// The label of a shadow that would load.
async fn inspect_shadow(loader: &Loader, files: &PluginFiles) -> Result<String, LoadError> {
    let prepared = loader.inspect(files).await?;
    try_load(&prepared, files).await.map(|()| prepared.label())
}

async fn try_load(prepared: &PreparedPlugin, files: &PluginFiles) -> Result<(), LoadError> {
    prepared.check_grants(files)?;
    prepared.try_init().await
}
