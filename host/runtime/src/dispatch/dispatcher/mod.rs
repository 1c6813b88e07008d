//! The one task that drives a plugin.

mod calls;
mod run;
mod state;
mod versions;

pub use self::state::{Dispatcher, DispatcherParts};
