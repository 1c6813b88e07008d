//! Checkpoints record what each plugin has finished with, so that another process can go on from there.
//!
//! Each host writes one log for all its plugins. What is saved is never ahead of what has happened: a position is read
//! before its records, records before the plugin's state, and the plugins' output is written before the save.
//!
//! | module | job |
//! |---|---|
//! | `store` | Bytes in slots: a folder, Secrets or memory. |
//! | `format`, `log` | The frames of the log, and its segments in a store. |
//! | `subscription`, `state`, `part`, `budget` | One plugin's progress in memory, and the frames for what has changed. |
//! | `session`, `import` | All parts of a log that this host owns, and taking a part over from other shards. |
//! | `saver` | The task that loads the log when the host leads, and saves to it. |
//! | `checkpoints`, `open_part`, `tracked`, `recover` | What the runtime and a dispatcher use. |
//! | `monitor`, `admin` | The status, and what `kubehook checkpoint` does. |

mod admin;
mod blocking;
mod budget;
mod checkpoints;
mod error;
mod format;
mod import;
mod log;
mod monitor;
mod open_part;
mod part;
mod recover;
mod saved_scope;
mod saver;
mod session;
mod state;
mod store;
mod subscription;
#[cfg(test)]
mod tests;
mod tracked;

pub use self::admin::{CheckpointAdmin, CheckpointSummary, PluginSummary, SubscriptionSummary};
pub use self::checkpoints::Checkpoints;
pub use self::error::CheckpointError;
pub(crate) use self::format::{NameRule, Scope, SubscriptionKey};
pub use self::monitor::{CheckpointState, CheckpointStatus, PluginCheckpointStatus};
pub(crate) use self::monitor::{KeepParts, PluginMonitor};
pub(crate) use self::open_part::OpenPart;
pub(crate) use self::recover::Recovered;
pub(crate) use self::saved_scope::SavedScope;
pub use self::store::{
    CheckpointStore, FolderStore, MemoryStore, SECRET_SEGMENTS, SECRET_TYPE, SecretNames, SecretStore, Slot, Stored,
};
#[cfg(test)]
pub(crate) use self::store::{Fault, FaultyStore};
pub(crate) use self::tracked::TrackedSubscription;
