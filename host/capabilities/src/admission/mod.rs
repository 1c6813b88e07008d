//! What a plugin is given at admission, and the patches that it answers with.

mod patch;
mod request;

pub use self::patch::make_patch;
pub use self::request::{AdmissionRequest, Operation, User};
