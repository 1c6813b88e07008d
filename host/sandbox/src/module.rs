//! A module's bytes and their digest.

use std::sync::Arc;

use sha2::{Digest, Sha256};

/// The largest module that is compiled.
pub const MAX_MODULE_BYTES: u64 = 256 << 20;

/// The bytes of a `.wasm` file. Modules are equal if their bytes are.
#[derive(Clone)]
pub struct Module {
    bytes: Arc<Vec<u8>>,
    digest: Arc<str>,
}

impl Module {
    /// Wraps the bytes without checking them. [`Sandbox::compile`](crate::Sandbox::compile) checks them.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: format!("sha256:{:x}", Sha256::digest(&bytes)).into(), bytes: Arc::new(bytes) }
    }

    /// The file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The digest of the bytes: `sha256:` and 64 hex digits.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}
