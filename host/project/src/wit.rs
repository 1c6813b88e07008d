//! The WIT, for languages whose compilers know nothing of components.

use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::WorldGenerator;
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::files::{self, Files};
use crate::{Error, Result};

pub const TEXT: &str = include_str!("../wit/plugin.wit");
const WORLD: &str = "plugin-with-mutation";

fn component_error(error: impl std::fmt::Display) -> Error {
    Error::InvalidComponent(format!("{error:#}"))
}

fn world() -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("plugin.wit", TEXT).map_err(component_error)?;
    let world = resolve.select_world(&[package], Some(WORLD)).map_err(component_error)?;
    Ok((resolve, world))
}

/// Each interface's full name, such as `kubehook:plugin/log@0.1.0`, and its own, such as `log`.
pub fn interfaces() -> Result<Vec<(String, String)>> {
    let (resolve, _) = world()?;
    Ok(resolve.interfaces.iter().filter_map(|(id, interface)| resolve.id_of(id).zip(interface.name.clone())).collect())
}

/// Generates bindings from the WIT, as files below `folder`.
pub fn bindings(mut generator: Box<dyn WorldGenerator>, folder: &str) -> Result<Files> {
    let (mut resolve, world) = world()?;
    let mut generated = wit_bindgen_core::Files::default();
    generator.generate(&mut resolve, world, &mut generated).map_err(component_error)?;
    Ok(generated.iter().map(|(name, bytes)| (Path::new(folder).join(name), bytes.to_vec())).collect())
}

/// Makes a component of a core module that was compiled with those bindings for WASI 0.1.
pub fn componentize(core: &Path) -> Result<Vec<u8>> {
    let (resolve, world) = world()?;
    let mut module = files::read(core)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).map_err(component_error)?;
    let mut encoder = ComponentEncoder::default();
    encoder.module(&module).map_err(component_error)?;
    encoder
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        .map_err(component_error)?;
    encoder.encode().map_err(component_error)
}
