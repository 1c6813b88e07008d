//! Whether a policy's findings are complete enough to replace the results that reports have.

use crate::leadership::Term;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PolicyState {
    /// The plugin has not evaluated every object yet.
    Pending,
    /// No version of the plugin runs, because none could load.
    Failed,
    /// The plugin has evaluated every object in this term.
    Evaluated(Option<Term>),
    /// The plugin has been removed from this host.
    Removed,
}
