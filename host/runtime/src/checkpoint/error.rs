//! Why a checkpoint cannot be read or written.

const RESET: &str = "`kubehook checkpoint reset`, which takes the same PLUGINS and flags to find it";

/// Why a checkpoint cannot be read or written. No message quotes a checkpoint's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The host may not use the store. The message says how to allow it.
    #[error("{0}")]
    Refused(String),
    /// The store cannot answer now, or has no room.
    #[error("{0}")]
    Unavailable(String),
    /// Someone else has written since the last read.
    #[error("another host writes the checkpoint in {0}\nhosts that do different work each need their own --checkpoint")]
    Conflict(String),
    /// The stored bytes are not what was written.
    #[error(
        "the checkpoint in {location} is damaged: {problem}\n\
         restore it from a backup, or discard it with {RESET}\n\
         after a reset, plugins get every object as an initial add, and no delete that they have missed"
    )]
    Damaged {
        /// The folder or the Secret.
        location: String,
        /// What is wrong.
        problem: String,
    },
    /// A later version of kubehook wrote the checkpoint.
    #[error(
        "the checkpoint in {location} has format {format}, which only a newer kubehook can read\n\
         run that version, or discard the checkpoint with {RESET}"
    )]
    NewerFormat {
        /// The folder or the Secret.
        location: String,
        /// The checkpoint's format.
        format: u64,
    },
    /// The checkpoint has the objects of another cluster, which would all seem to have been deleted.
    #[error(
        "the checkpoint in {0} was saved for another cluster\n\
         check the context, give each cluster its own --checkpoint, or discard this one with {RESET}"
    )]
    OtherCluster(String),
    /// Even the objects' identities and the plugins' state do not fit.
    #[error(
        "the checkpoint needs {} MiB, and {location} has room for {} MiB\n\
         use more shards, or a folder on a volume with --checkpoint DIR",
        .needed.div_ceil(1 << 20),
        .capacity >> 20
    )]
    TooLarge {
        /// The folder or the Secret.
        location: String,
        /// The size of a snapshot with no bodies, in bytes.
        needed: usize,
        /// The size of the largest snapshot, in bytes.
        capacity: usize,
    },
}

impl CheckpointError {
    /// Whether the error may end with no help from the administrator.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Conflict(_))
    }
}

/// Bytes that do not follow the format.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl Malformed {
    pub fn new(problem: impl ToString) -> Self {
        Self(problem.to_string())
    }

    pub fn at(self, location: String) -> CheckpointError {
        CheckpointError::Damaged { location, problem: self.0 }
    }
}
