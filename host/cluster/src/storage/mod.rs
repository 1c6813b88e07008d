//! How an object is kept in memory: as plain JSON, or compressed with a similar object as the dictionary.

mod body;
mod cached_object;
mod compressor;

pub(crate) use self::body::Text;
pub(crate) use self::cached_object::ObjectParts;
pub use self::cached_object::{CachedObject, WeakObject};
pub use self::compressor::Compressor;
