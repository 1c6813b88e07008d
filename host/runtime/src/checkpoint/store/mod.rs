//! Where checkpoints are kept. A store holds bytes in numbered slots, and knows nothing of their format.

#[cfg(test)]
mod faulty;
mod folder;
mod interface;
mod memory;
mod names;
mod secrets;

#[cfg(test)]
pub use self::faulty::{Fault, FaultyStore};
pub use self::folder::FolderStore;
pub use self::interface::{CheckpointStore, HEAD, Slot, Stored};
pub use self::memory::MemoryStore;
pub use self::names::{SECRET_SEGMENTS, SECRET_TYPE, SecretNames};
pub use self::secrets::SecretStore;
