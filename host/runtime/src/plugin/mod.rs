//! One plugin: its dispatcher, its current load, and its status.

mod left_finalizers;
mod lifecycle;
mod monitor;
mod status;

pub use self::left_finalizers::{LeftFinalizer, LeftFinalizers};
pub use self::lifecycle::Plugin;
pub use self::monitor::Monitor;
pub use self::status::{PluginHandle, PluginStatus};
