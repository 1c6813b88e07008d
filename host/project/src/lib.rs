//! Plugin projects: what `kubehook new` writes, and how `kubehook build` turns it into a component.
//!
//! The SDKs and the WIT are part of this crate, and are copied to each project's `.kubehook` folder. So a project needs
//! no published package. Its `kubehook.toml` pins the SDK's version, which must be that of the kubehook that builds it.
//!
//! This crate is internal to kubehook, and has no stable API.

mod error;
mod files;
mod languages;
mod name;
mod pin;
mod project;
mod sources;
mod staleness;
mod tools;
mod wit;

pub use error::{Error, Result};
pub use files::Sdks;
pub use languages::Language;
pub use name::Name;
pub use project::Project;
pub use sources::Sources;
