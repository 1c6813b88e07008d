//! Format 1 of a checkpoint, which `docs/checkpoints.md` describes.
//!
//! The types here are stored as they are declared. Changing a field, or the order of fields or variants, takes a new
//! format number and a reader for the old one. Only a subscription's header may have more after its fields, which a
//! reader that does not know it ignores.

mod compressed;
mod contents;
mod frame;
mod head;
mod records;
mod scope;
mod state;
mod time;

pub use self::compressed::Compressed;
pub use self::contents::{SavedPart, SavedSubscription, parse_log};
pub use self::frame::{Frame, PartHeader, PartKey, StoredPosition, SubscriptionHeader, SubscriptionKey};
pub use self::head::{FORMAT, Head, PartEntry, Segment, ShardCount};
pub use self::records::{Block, BlockWriter, RecordReader};
pub use self::scope::{NameRule, Scope};
pub use self::state::pack_state;
