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
//!     fn on_change(&mut self, _: &Event, deployment: &Object) -> Result<()> {
//!         if deployment.label("owner").is_none() {
//!             log::warn("no `owner` label");
//!         }
//!         Ok(())
//!     }
//! }
//!
//! kubehook_sdk::export!(RequireOwner);
//! ```

mod config;
mod error;
mod event;
#[doc(hidden)]
pub mod glue;
pub mod log;
mod manifest;
mod object;
mod plugin;
pub mod state;

pub use config::Config;
pub use error::{Error, Result};
pub use event::Event;
pub use manifest::{EventKind, Manifest, Permission, Subscription, Verb};
pub use object::Object;
pub use plugin::Plugin;

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{
        Config, Error, Event, EventKind, Manifest, Object, Permission, Plugin, Result, Subscription, Verb, log, state,
    };
}

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_handlers",
        default_bindings_module: "kubehook_sdk::bindings",
    });
}
