//! Checkpoints on the command line.

mod location;

pub use self::location::CheckpointArg;
