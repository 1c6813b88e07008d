//! The least RBAC that serves some plugins.

mod checkpoint;
mod plan;
mod roles;
#[cfg(test)]
mod tests;

pub use self::checkpoint::CheckpointRbac;
pub use self::plan::Rbac;
pub use self::roles::Subject;
