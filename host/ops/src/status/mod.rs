//! What `/status` answers, and `kubehook status` shows.

mod document;
mod fetch;

pub use self::document::{FailingObject, GivenUpObject, Informer, LastError, Lease, Plugin, Status};
pub use self::fetch::{StatusError, fetch};
