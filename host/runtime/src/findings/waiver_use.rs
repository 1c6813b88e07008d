//! Counts the findings that each waiver of one plugin covers.

use std::collections::HashMap;
use std::sync::Arc;

use crate::spec::Waiver;

#[derive(Default)]
pub struct WaiverUse {
    /// The waivers that are in force.
    waivers: Vec<Arc<Waiver>>,
    /// The count of each of those, by its address, since two may be equal.
    counts: HashMap<usize, usize>,
}

impl WaiverUse {
    /// Replaces the waivers. One that stays keeps its count.
    pub fn set(&mut self, waivers: Vec<Arc<Waiver>>) {
        let with_count = |address| (address, self.counts.get(&address).copied().unwrap_or_default());
        self.counts = waivers.iter().map(address).map(with_count).collect();
        self.waivers = waivers;
    }

    pub fn count(&mut self, waiver: &Arc<Waiver>, step: isize) {
        if let Some(count) = self.counts.get_mut(&address(waiver)) {
            *count = count.saturating_add_signed(step);
        }
    }

    /// The scope of each waiver that covers no finding.
    pub fn unused(&self) -> Vec<String> {
        let is_unused = |waiver: &&Arc<Waiver>| self.counts.get(&address(waiver)) == Some(&0);
        self.waivers.iter().filter(is_unused).map(|waiver| waiver.scope()).collect()
    }
}

fn address(waiver: &Arc<Waiver>) -> usize {
    Arc::as_ptr(waiver).addr()
}
