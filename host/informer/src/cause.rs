//! Why an object is resynced.

use std::ops::{BitAnd, BitOr};

/// One reason for a resync. A later variant is the stronger one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// The handler's resync period has passed.
    Periodic,
    /// The handler's live configuration changed.
    Configuration,
    /// Something changed that the handler had looked up for this object.
    Lookup,
    /// An object that this one owns has changed or gone.
    Owned,
    /// The handler asked for the resync, in a call about something else.
    Requested,
    /// The handler asked to see this object again.
    Requeue,
    /// The handler's code or settings were replaced.
    Reload,
}

impl Cause {
    /// Every cause, the weakest first.
    pub const ALL: [Self; 7] =
        [Self::Periodic, Self::Configuration, Self::Lookup, Self::Owned, Self::Requested, Self::Requeue, Self::Reload];

    /// The cause's name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Periodic => "periodic",
            Self::Configuration => "configuration",
            Self::Lookup => "lookup",
            Self::Owned => "owned",
            Self::Requested => "requested",
            Self::Requeue => "requeue",
            Self::Reload => "reload",
        }
    }
}

/// A set of causes. Resyncs that merge keep all of theirs, so an unwanted cause cannot hide a wanted one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Causes(u8);

impl Causes {
    /// The set of these causes.
    pub fn of(causes: &[Cause]) -> Self {
        Self(causes.iter().fold(0, |bits, cause| bits | 1 << *cause as u8))
    }

    /// Whether `cause` is in the set.
    pub fn contains(self, cause: Cause) -> bool {
        self & cause.into() != Self::default()
    }

    pub(crate) fn strongest(self) -> Option<Cause> {
        Cause::ALL.into_iter().rfind(|cause| self.contains(*cause))
    }
}

impl From<Cause> for Causes {
    fn from(cause: Cause) -> Self {
        Self::of(&[cause])
    }
}

impl BitOr for Causes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Causes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
