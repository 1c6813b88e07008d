//! Random damage to an input that was valid.

use proptest::prelude::*;
use proptest::sample::{Index, select};

/// A few edits, which may be none.
#[derive(Clone, Debug)]
pub struct Edits(Vec<(Index, Edit)>);

#[derive(Clone, Debug)]
enum Edit {
    Insert(&'static [u8]),
    Replace(&'static [u8]),
    Set(u8),
    Remove(usize),
    Copy { from: Index, length: usize },
    Truncate,
}

/// Edits that often put in one of `tokens`, which are what the format gives a meaning to.
pub fn edits(tokens: &'static [&'static [u8]]) -> impl Strategy<Value = Edits> {
    let edit = prop_oneof![
        6 => select(tokens).prop_map(Edit::Insert),
        4 => select(tokens).prop_map(Edit::Replace),
        3 => any::<u8>().prop_map(Edit::Set),
        3 => (1..12_usize).prop_map(Edit::Remove),
        3 => (any::<Index>(), 1..80_usize).prop_map(|(from, length)| Edit::Copy { from, length }),
        1 => Just(Edit::Truncate),
    ];
    prop::collection::vec((any::<Index>(), edit), 0..4).prop_map(Edits)
}

impl Edits {
    /// The edited bytes.
    pub fn apply(&self, input: impl Into<Vec<u8>>) -> Vec<u8> {
        let mut bytes = input.into();
        for (place, edit) in &self.0 {
            let at = place.index(bytes.len() + 1);
            let (removed, added) = match *edit {
                Edit::Insert(token) => (0, token.to_vec()),
                Edit::Replace(token) => (1, token.to_vec()),
                Edit::Set(byte) => (1, vec![byte]),
                Edit::Remove(length) => (length, Vec::new()),
                Edit::Copy { from, length } => {
                    (0, bytes[from.index(bytes.len() + 1)..].iter().take(length).copied().collect())
                }
                Edit::Truncate => (bytes.len(), Vec::new()),
            };
            bytes.splice(at..bytes.len().min(at + removed), added);
        }
        bytes
    }

    /// The edited text, in which U+FFFD replaces what is no longer UTF-8.
    pub fn apply_to_text(&self, input: &str) -> String {
        String::from_utf8_lossy(&self.apply(input)).into_owned()
    }
}
