//! The functions that a plugin imports, in one module per WIT interface.

mod admission;
mod coverage;
mod events;
mod log;
mod metrics;
mod notations;
mod objects;
mod outbound;
mod reads;
mod recorded_lists;
mod schedule;
mod state;
mod subresources;
mod subscriptions;
mod wasi_http;
mod writes;

use crate::bindings::kubehook::plugin::types;
use crate::host_state::HostState;

impl types::Host for HostState {}
