//! Pods, and the workloads that hold a Pod template, for policies that evaluate them alike.
//!
//! Plugins that take their subscriptions from here cache the same fields, so they share one informer for each kind.
//!
//! ```no_run
//! use kubehook_sdk::prelude::*;
//! use kubehook_workloads::{PodSpec, WorkloadKind};
//!
//! struct PinnedImages;
//!
//! impl Plugin for PinnedImages {
//!     fn manifest() -> Manifest {
//!         let subscriptions = WorkloadKind::ALL.iter().map(WorkloadKind::subscription);
//!         subscriptions.fold(Manifest::new("pinned-images"), Manifest::subscribe)
//!     }
//!
//!     fn new(_: Config) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn on_change(&mut self, event: &Event, workload: &Object) -> Result<()> {
//!         for (place, container) in PodSpec::of(workload)?.all_containers() {
//!             if !container.image.as_ref().is_some_and(|image| image.contains('@')) {
//!                 event.report(Finding::fail("digest", format!("{place} names no digest")));
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//! ```

mod caches;
mod extra;
mod kind;
mod list;
mod location;
mod owner;
mod place;
mod repository;
pub mod spec;
mod template;
mod violation;

pub use caches::WorkloadCaches;
pub use extra::ExtraKind;
pub use kind::WorkloadKind;
pub use list::List;
pub use location::{Location, Locator};
pub use place::Place;
pub use repository::Repository;
pub use spec::PodSpec;
pub use template::{Template, pod_annotations, pod_labels};
pub use violation::Violation;
