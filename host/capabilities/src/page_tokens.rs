//! The positions of a plugin's unfinished live lists.
//!
//! A server's continue token names the last object of its page, which the plugin's grant may hide. So the host keeps
//! that token, and gives the plugin a number.

use std::collections::BTreeMap;

use crate::problem::Problem;

/// How many unfinished lists are remembered. Past that, the oldest token expires.
const MAX_OPEN_LISTS: usize = 1000;

#[derive(Clone)]
pub struct ListPosition {
    /// The namespace that is being listed. `None` is all namespaces.
    pub namespace: Option<String>,
    /// The server's continue token. `None` is the start.
    pub after: Option<String>,
}

#[derive(Default)]
pub struct PageTokens {
    by_number: BTreeMap<u64, ListPosition>,
    issued: u64,
}

impl PageTokens {
    pub fn get(&self, token: &str) -> Result<ListPosition, Problem> {
        let found = token.parse().ok().and_then(|number| self.by_number.get(&number).cloned());
        found.ok_or_else(|| Problem::invalid("that is not the token of a page, or it has been used"))
    }

    /// Forgets the token that has been used, and returns one for `next`.
    pub fn advance(&mut self, used: Option<&str>, next: Option<ListPosition>) -> Option<String> {
        if let Some(number) = used.and_then(|token| token.parse().ok()) {
            self.by_number.remove(&number);
        }
        self.issued += 1;
        self.by_number.insert(self.issued, next?);
        if self.by_number.len() > MAX_OPEN_LISTS {
            self.by_number.pop_first();
        }
        Some(self.issued.to_string())
    }
}
