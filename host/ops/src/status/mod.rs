//! What `/status` answers, and `kubehook status` shows.

mod admission;
mod checkpoint;
mod document;
mod fetch;
mod shadow;

pub use self::admission::{Admission, PluginAdmission, Reviews};
pub use self::checkpoint::{Checkpoint, PluginCheckpoint};
pub use self::document::{FailingObject, Informer, LastError, Lease, LeftFinalizer, NamedObject, Plugin, Status};
pub use self::fetch::{StatusError, fetch, fetch_explanation, fetch_test};
pub use self::shadow::{Shadow, ShadowDifference};
