//! The cost of an evaluation, which follows the API server's model closely and not exactly.

use crate::{Error, Outcome, Value};

/// The most that one evaluation of one expression may cost.
pub const EXPRESSION_COST_LIMIT: u64 = 1_000_000;

pub(crate) const LIST_COST: u64 = 10;
pub(crate) const MAP_COST: u64 = 30;

/// Counts the cost of one evaluation.
#[derive(Debug, Default)]
pub struct Meter {
    spent: u64,
}

impl Meter {
    /// The cost so far.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub(crate) fn charge(&mut self, cost: u64) -> Outcome<()> {
        self.spent = self.spent.saturating_add(cost);
        if self.spent > EXPRESSION_COST_LIMIT { Err(Error::CostLimit) } else { Ok(()) }
    }
}

/// How the cost of a call grows with its arguments.
#[derive(Clone, Copy)]
pub(crate) enum Cost {
    Constant,
    /// A tenth for each character or element of the first argument.
    Scan,
    /// A tenth for each of both arguments.
    Concatenate,
    /// A tenth for each of the shorter argument.
    Compare,
    /// The product of the scans of a text and of what is searched in it.
    Search,
    /// As `Search`, with a quarter for each character of the pattern.
    Regex,
    /// One for each element of the argument at this position.
    Elements(usize),
    /// One for each pair of elements of the first and the last argument.
    Pairs,
}

impl Cost {
    pub fn of(self, arguments: &[Value]) -> u64 {
        let size = |index: usize| arguments.get(index).map_or(1, size_of);
        let scan = |size: u64| size.div_ceil(10);
        match self {
            Self::Constant => 1,
            Self::Scan => scan(size(0)),
            Self::Concatenate => scan(size(0) + size(1)),
            Self::Compare => scan(size(0).min(size(1))),
            Self::Search => scan(size(0)) * scan(size(1)),
            Self::Regex => scan(size(0) + 1) * size(1).div_ceil(4),
            Self::Elements(index) => size(index),
            Self::Pairs => 1 + size(0) * size(arguments.len().saturating_sub(1)),
        }
    }
}

fn size_of(value: &Value) -> u64 {
    let size = match value {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        _ => 1,
    };
    size as u64
}
