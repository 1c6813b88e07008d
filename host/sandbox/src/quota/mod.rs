//! Quotas on writable folders.
//!
//! A folder's usage is the length of its files, holes included, and the number of its files, folders and links.
//! Deleted files count while a guest holds them open. All instances that write to one folder share one count.
//!
//! The count is an upper bound: each operation adds what it needs before it runs, and nothing is subtracted. When an
//! operation does not fit, the folder is scanned again, and the operation is refused only if it still does not fit.
//! So freed space is usable at once, whoever freed it.

mod filesystem;
mod folder;
mod instance;
mod scan;
mod stream;
mod usage;

use std::path::PathBuf;

pub use self::filesystem::{QuotaFilesystem, replace_filesystem};
pub use self::instance::InstanceQuotas;
pub use self::usage::UsageRegistry;

/// The most that a writable folder may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    /// The length of all files together.
    pub bytes: u64,
    /// The number of files, folders and links.
    pub files: u64,
}

/// An operation that a folder's quota refused. The guest got a file error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The folder's path on the host.
    pub folder: PathBuf,
    /// Why the operation was refused.
    pub cause: RefusalCause,
}

/// Why a quota refused an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RefusalCause {
    /// The folder would hold more than this many bytes.
    Bytes(u64),
    /// The folder would hold more than this many files.
    Files(u64),
    /// A rename or a hard link would bring something in from this other writable folder.
    OtherFolder(PathBuf),
    /// The folder's usage cannot be measured, for this reason.
    Unmeasurable(String),
}

#[cfg(test)]
mod tests;
