//! Warnings that every scan repeats.

use std::collections::BTreeSet;

/// Logs each warning once, for as long as it applies.
#[derive(Default)]
pub struct Warnings(BTreeSet<String>);

impl Warnings {
    /// Takes the warnings of the latest scan, and logs the new ones.
    pub fn replace(&mut self, warnings: Vec<String>) {
        for warning in warnings.iter().filter(|warning| !self.0.contains(*warning)) {
            tracing::warn!("{warning}");
        }
        self.0 = warnings.into_iter().collect();
    }
}
