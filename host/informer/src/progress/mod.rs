//! What a handler has finished with, in a form that outlives its queue.
//!
//! A [`Record`] for each name and a [`Position`] for each watch are enough to go on in another process. A [`Recovery`]
//! adds the changes since those positions, and [`Subscription::resume`](crate::Subscription::resume) compares the
//! result with the caches.

mod history;
mod position;
mod record;
mod recovery;

pub use self::position::Position;
pub use self::record::{Deletion, Dormant, Lifetime, NextChange, Record, Selectors, Stage};
pub use self::recovery::{Recovery, SavedProgress};
