//! The least RBAC that serves some plugins.

mod plan;
mod roles;

pub use self::plan::Rbac;
pub use self::roles::Subject;
