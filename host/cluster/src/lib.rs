//! Kubernetes objects as shared JSON, and the places they come from.
//!
//! An [`Object`] is its JSON text plus the few fields that identify it. A [`Source`] lists and
//! watches objects: [`ApiServer`] does so for a real cluster, and [`MemoryCluster`] for one that is
//! filled from [`manifests`]. Both are a [`Writer`] too.
//!
//! This crate is internal to kubehook, and has no stable API, except for the names that `kubehook-informer` documents
//! for its `cluster` re-export.
//!
//! The default feature `k8s-openapi-earliest` picks k8s-openapi's Kubernetes version. Turn it off to pick another.

mod api;
pub mod bounded;
mod clock;
mod decode;
#[cfg(test)]
mod fuzz;
mod json;
mod kinds;
pub mod manifests;
mod memory;
mod object;
mod overlay;
mod parallel;
mod partial;
mod pointer;
pub mod proxy;
pub mod quantity;
mod schema;
mod selector;
mod shard;
mod source;
mod storage;
pub mod subresource;
pub mod text;
mod write;
pub mod yaml;

pub use api::{ApiServer, ConnectError, ConnectOptions};
pub use clock::Clock;
pub use decode::{DecodeError, Decoder, MAX_OBJECT_BYTES, Projection};
pub use json::{Malformed, take_members};
pub use kinds::{Kind, Resource};
pub use memory::{Address, Admitted, ManifestProblem, MemoryCluster, StorableObject};
pub use object::{Object, ObjectKey, is_older};
pub use overlay::Overlay;
pub use partial::Extent;
pub use pointer::Pointer;
pub use selector::{FieldSelector, LabelExpression, LabelSelector};
pub use shard::Shard;
pub use source::{Page, PageRequest, Query, Reason, Source, SourceError, WatchEvent, WatchStream};
pub use storage::{CachedObject, Compressor, WeakObject};
pub use write::{Action, DeleteOptions, Mask, Propagation, Write, Writer};

/// The `User-Agent` of every request that kubehook makes.
pub const USER_AGENT: &str = concat!("kubehook/", env!("CARGO_PKG_VERSION"));

/// Text that is not the selector, pointer, kind or object that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
