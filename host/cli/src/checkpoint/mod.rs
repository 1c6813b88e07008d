//! Checkpoints on the command line: where a host keeps its own, and `kubehook checkpoint`.

mod argument;
mod command;
mod location;
mod table;

pub use self::argument::{CheckpointArg, VALUE_NAME};
pub use self::command::{Args, checkpoint};
pub use self::location::Location;
