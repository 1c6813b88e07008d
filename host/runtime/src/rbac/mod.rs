//! The least RBAC that serves some plugins.

mod plan;
mod roles;
#[cfg(test)]
mod tests;

pub use self::plan::Rbac;
pub use self::roles::Subject;
