//! The host's side of the plugin interface: one module per WIT interface, and the grants.
//!
//! An [`Instance`] makes one call, and returns how it ended along with its [`Effects`]. Whoever made
//! the call applies them, so nothing here knows of queues or output.

mod bindings;
mod call;
pub mod grants;
mod instance;
mod interfaces;
mod link;
mod pattern;

pub use call::{Effects, Failure, Finished};
pub use instance::{Instance, Surroundings};
pub use interfaces::state::{MAX_STATE_BYTES, State};
pub use link::{Code, LinkError, PluginLinker};
pub use pattern::Pattern;
