//! What `/status` answers, and `kubehook status` shows.

mod checkpoint;
mod document;
mod fetch;

pub use self::checkpoint::{Checkpoint, PluginCheckpoint};
pub use self::document::{FailingObject, Informer, LastError, Lease, LeftFinalizer, NamedObject, Plugin, Status};
pub use self::fetch::{StatusError, fetch};
