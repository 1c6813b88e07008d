//! Checkpoints record what each plugin has finished with.

mod store;

pub use self::store::{SECRET_SEGMENTS, SECRET_TYPE, SecretNames};
