//! The functions that a plugin imports, in one module per WIT interface.

pub mod events;
pub mod log;
mod objects;
pub mod state;

use wasmtime::component::ResourceTable;

use crate::{Effects, Surroundings};

/// What the host's functions work on, for one instance.
pub struct Host {
    pub surroundings: Surroundings,
    pub handles: ResourceTable,
    pub log: log::Log,
    /// Those of the running call.
    pub effects: Effects,
}

impl Host {
    pub fn new(surroundings: Surroundings) -> Self {
        let log = log::Log::new(surroundings.plugin.clone());
        Self { surroundings, handles: ResourceTable::new(), log, effects: Effects::default() }
    }
}
