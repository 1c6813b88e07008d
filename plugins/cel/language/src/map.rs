use std::cmp::Ordering;
use std::rc::Rc;

use crate::library::key_text;
use crate::{Error, Outcome, Value};

/// A CEL map, sorted by key. Numeric keys of equal value are one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Map(Rc<[(Value, Value)]>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Bool(bool),
    Integer(i128),
    String(&'a str),
}

fn key_of(value: &Value) -> Option<Key<'_>> {
    match value {
        Value::String(text) => Some(Key::String(text)),
        Value::Bool(flag) => Some(Key::Bool(*flag)),
        other => other.as_integer().map(Key::Integer),
    }
}

fn by_key(left: &(Value, Value), right: &(Value, Value)) -> Ordering {
    key_of(&left.0).cmp(&key_of(&right.0))
}

impl Map {
    /// The last entry of a key counts.
    pub(crate) fn new(mut entries: Vec<(Value, Value)>) -> Outcome<Self> {
        if let Some((key, _)) = entries.iter().find(|(key, _)| key_of(key).is_none()) {
            return Err(Error::new(format!("unsupported key type: {}", key.type_name())));
        }
        if !entries.is_sorted_by(|left, right| by_key(left, right).is_lt()) {
            entries.reverse();
            entries.sort_by(by_key);
            entries.dedup_by(|left, right| by_key(left, right).is_eq());
        }
        Ok(Self(entries.into()))
    }

    /// A repeated key is an error.
    pub(crate) fn distinct(mut entries: Vec<(Value, Value)>) -> Outcome<Self> {
        entries.sort_by(by_key);
        match entries.windows(2).find(|pair| by_key(&pair[0], &pair[1]).is_eq()) {
            Some(pair) => Err(Error::new(format!("insert failed: key {} already exists", key_text(&pair[0].0)))),
            None => Self::new(entries),
        }
    }

    pub(crate) fn get(&self, key: &Value) -> Option<&Value> {
        let key = key_of(key);
        let index = self.0.binary_search_by(|entry| key_of(&entry.0).cmp(&key)).ok()?;
        Some(&self.0[index].1)
    }

    pub(crate) fn entries(&self) -> &[(Value, Value)] {
        &self.0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}
