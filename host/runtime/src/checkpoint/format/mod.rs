//! The stored form of a checkpoint: format 1.
//!
//! Every later release must read this format. A test opens the sample in `host/runtime/fixtures/checkpoint-1`.
//!
//! A checkpoint is a head and numbered segments. In a folder they are `shard-N/head.json` and `shard-N/segment-M`.
//! Otherwise each is in a Secret of the type `kubehook.io/checkpoint`, under the key `checkpoint`.
//!
//! - **The head** is JSON: `{"format": 1, "crc": …, "head": {…}}`. `crc` is the CRC-32 of the text of `head`, which
//!   has its writer's random number, a sequence number, the cluster's ids, the plugins, and each segment's number,
//!   length and CRC-32.
//! - **A segment** is its writer's number in 8 bytes, followed by up to 960 KiB of the log.
//! - **The log** is the segments' content, in the head's order: a snapshot, and then deltas. The log is a sequence of
//!   frames in the wire format of the `postcard` crate. A later frame overrides an earlier one.
//! - **A frame** is a plugin's header, a subscription's query and watch positions, a block of records, changes to
//!   durable state, or the removal of one of those. All but the plugin's header and the removals are compressed with
//!   zstd.
//! - **A record** is for one object name. For each UID it has the last handled version, and the unfinished add, change
//!   and delete. A block keeps the objects' JSON apart from its records.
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
