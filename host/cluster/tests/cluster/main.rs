//! Pointers, projections, selectors and the in-memory cluster.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod json;
mod memory;
mod schemas;
mod selectors;
mod shards;

use std::sync::Arc;

use kubehook_cluster::{Kind, Resource};

fn resource(kind: &str) -> Arc<Resource> {
    Arc::new(Resource::built_in(&Kind::new("v1", kind).unwrap()).unwrap())
}
