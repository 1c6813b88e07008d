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
//!
//! `kubehook new NAME --lang rust` makes such a project, and `kubehook build` builds it.
//!
//! # Where to look
//!
//! - [`Plugin`] has every handler. [`Handlers`] gives a kind or a subscription handlers of its own.
//! - [`Manifest`] and [`Subscription`] declare what the plugin watches, reconciles and owns, and the grants that it
//!   needs.
//! - [`Config`] decodes the `config` of the plugin's settings.
//! - [`Object`] reads a Kubernetes object. [`Event`] says why the handler was called, and reports a [`Finding`].
//! - [`cache`] reads the informers' caches. [`cluster`] and [`subresources`] send requests to the API server.
//! - [`admission`] describes a webhook request, and [`Object::edit`] mutates its object.
//! - [`schedule`] has timers, resyncs and retry delays. [`subscriptions`] opens watches at run time, and [`coverage`]
//!   says what the plugin can see.
//! - [`state`] keeps values across reloads. [`metrics`] and [`log`] report to the host.
//! - [`http`] sends requests, and [`inbound`] answers them. `std::fs` works in the folders of `allow.files`.
//! - [`notations`] parses quantities and label selectors.
//!
//! # How a call ends
//!
//! A handler that returns an [`Error`] is retried after a backoff, unless the error is permanent. A panic is a trap:
//! the host logs its message, file and line, and retries the call on a new instance.
//!
//! # Features
//!
//! `k8s-openapi` adds `Subscription::of::<Pod>()`, which subscribes by type. The plugin chooses k8s-openapi's
//! Kubernetes version.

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
