//! What stands around the host in a test, in place of the cluster, the network and the disk.

mod actor;
mod disk;
mod fence;
mod stage;
mod web;

pub use actor::Actor;
pub use disk::Disk;
pub use fence::Fence;
pub use stage::Stage;
pub use web::{Web, message};

/// The field manager of a test's own writes.
const TEST_MANAGER: &str = "kubehook-test";
