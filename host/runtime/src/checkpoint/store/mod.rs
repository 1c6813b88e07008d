//! Where checkpoints are kept.

mod names;

pub use self::names::{SECRET_SEGMENTS, SECRET_TYPE, SecretNames};
