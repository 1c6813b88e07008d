//! One shard's log: a snapshot and the deltas after it, cut into segments that a head lists.
//!
//! - **The head commits.** A save writes segments to slots that the head does not list, and then the head. So a save
//!   that is cut short changes nothing.
//! - **The head fences.** Every write has a precondition on its slot's version. A host writes the head once before
//!   its first segment, which makes every later write of the head by an earlier owner fail.
//! - **Any host can read.** A segment that fails its checksum has been reused if the head has changed since. If the
//!   head is the same, the segment is damaged.
//!
//! A new snapshot replaces the deltas once they are as large as the last snapshot, and at least 64 KiB.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use self::reader::{LogReader, ReadLog};
pub use self::writer::{Listing, LogWriter, Ownership};
