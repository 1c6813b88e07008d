//! The host's side of the plugin interface: one module per WIT interface, and the grants.
//!
//! An [`Instance`] makes one call, and returns how it ended along with its [`Effects`]. Whoever made
//! the call applies them, so nothing here knows of queues or output.

mod bindings;
mod bookmarks;
mod caches;
mod call;
mod dry_run;
mod finding;
pub mod grants;
pub mod http;
mod inbound;
mod instance;
mod interfaces;
mod link;
mod lookups;
mod pattern;
mod problem;
pub mod subscription;
mod surroundings;
mod timer;
pub mod units;
mod voice;
mod writing;

pub use caches::{Admitted, Caches, View};
pub use call::{Alteration, Effects, Failure, Finished, Opening};
pub use finding::{Finding, FindingResult, MAX_FINDINGS, Severity};
pub use instance::Instance;
pub use interfaces::metrics::{Metrics, Sample};
pub use interfaces::state::{MAX_STATE_BYTES, State};
pub use link::{Code, LinkError, PluginLinker};
pub use lookups::{Lookups, Reader};
pub use pattern::Pattern;
pub use problem::reason_word;
pub use subscription::SubscriptionSpec;
pub use surroundings::{Lasting, Surroundings};
pub use timer::Timer;
pub use voice::{Happening, MASK, Observer, PLUGIN_TARGET, Voice};
