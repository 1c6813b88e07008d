//! Write kubehook plugins in Rust: implement [`Plugin`], call [`export!`], and build a `cdylib` for
//! `wasm32-wasip2`.
//!
//! ```no_run
//! use kubehook_sdk::prelude::*;
//!
//! struct RequireOwner;
//!
//! impl Plugin for RequireOwner {
//!     fn manifest() -> Manifest {
//!         Manifest::new("require-owner").watch("apps/v1", "Deployment")
//!     }
//!
//!     fn new(_: Config) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn on_change(&mut self, event: &Event, deployment: &Object) -> Result<()> {
//!         if deployment.label("owner").is_none() {
//!             event.report(Finding::fail("owner-label", "no `owner` label"));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! kubehook_sdk::export!(RequireOwner);
//! ```

pub mod admission;
pub mod cache;
pub mod cluster;
mod condition;
mod config;
pub mod coverage;
mod error;
mod event;
mod finding;
#[doc(hidden)]
pub mod glue;
mod handlers;
pub mod http;
pub mod inbound;
mod json;
pub mod log;
mod manifest;
pub mod metrics;
pub mod notations;
mod object;
mod owner;
mod pages;
mod partial;
mod plugin;
mod problem;
pub mod schedule;
mod selection;
pub mod state;
pub mod subresources;
pub mod subscriptions;
mod target;

pub use admission::Patch;
pub use cluster::WriteOptions;
pub use condition::Condition;
pub use config::{Config, LiveConfigMap};
pub use error::{Error, Result};
pub use event::{DeleteReason, Event};
pub use finding::{Finding, Severity};
pub use handlers::Handlers;
pub use manifest::{EventKind, Index, Manifest, Permission, Subscription, Verb};
pub use object::Object;
pub use owner::OwnerReference;
pub use plugin::Plugin;
pub use problem::Problem;
pub use selection::Selection;
pub use target::{Key, Target};

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{
        Condition, Config, DeleteReason, Error, Event, EventKind, Finding, Handlers, Index, Key, LiveConfigMap,
        Manifest, Object, OwnerReference, Patch, Permission, Plugin, Problem, Result, Selection, Severity,
        Subscription, Target, Verb, WriteOptions, admission, cache, cluster, coverage, http, inbound, log, metrics,
        notations, schedule, state, subresources, subscriptions,
    };
}

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin-with-mutation",
        pub_export_macro: true,
        export_macro_name: "export_handlers",
        default_bindings_module: "kubehook_sdk::bindings",
    });
}
