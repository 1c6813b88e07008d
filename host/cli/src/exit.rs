//! The exit codes of the command.

/// How a command ended. The worse of two outcomes compares as greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    /// A build, a check, a test or a wait failed, a host is unhealthy, or a plugin gave up on an object.
    Failed = 1,
    /// The command could not do its work: a mistake in usage or set-up, or a failure of the host itself.
    Error = 2,
}
