//! Writes JSON text, and builds no tree. A tree of a large list would take ten times the list's size.

use std::collections::HashMap;
use std::fmt::Write;

use super::scalar::{Scalar, float_to_json};
use super::{Fault, Result};
use crate::json;

/// Up to this many keys, comparing each pair is quicker than hashing.
const FEW_KEYS: usize = 16;
/// Faults past this many share the last one's place and cause.
const MAX_FAULTS: usize = 1000;

pub struct JsonWriter {
    pub text: String,
    /// The keys of all maps that are open, the innermost map's last.
    keys: Vec<KeySpan>,
    with_offsets: bool,
    /// What JSON cannot hold. Each has a placeholder in the text: a string of a NUL and its index.
    faults: Vec<Fault>,
}

/// Where a key is in the JSON, with its quotes.
#[derive(Clone, Copy)]
struct KeySpan {
    start: usize,
    end: usize,
}

/// A map that is being written.
pub struct OpenMap {
    first_key: usize,
}

/// The two parts of `[offset,value]`.
pub fn split_offset(json: &str) -> Option<(usize, &str)> {
    let (offset, value) = json.strip_prefix('[')?.strip_suffix(']')?.split_once(',')?;
    Some((offset.parse().ok()?, value))
}

impl JsonWriter {
    pub fn new(with_offsets: bool) -> Self {
        Self { text: String::new(), keys: Vec::new(), with_offsets, faults: Vec::new() }
    }

    /// The JSON. A value that JSON cannot hold is an error only if no later key has overridden it, as in kubectl.
    pub fn finish(mut self) -> Result<String> {
        let index = self.text.split_once('\0').and_then(|(_, rest)| rest.split_once('"')?.0.parse().ok());
        index.map_or(Ok(self.text), |index| Err(self.faults.swap_remove(index)))
    }

    fn placeholder(&mut self, offset: usize, problem: &'static str) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(Fault { offset, problem });
        }
        _ = write!(self.text, "\"\0{}\"", self.faults.len() - 1);
    }

    pub fn scalar(&mut self, scalar: &Scalar<'_>, offset: usize) {
        match scalar {
            Scalar::Null => self.text += "null",
            Scalar::Bool(bool) => self.text += if *bool { "true" } else { "false" },
            Scalar::Int(int) => _ = write!(self.text, "{int}"),
            Scalar::Unsigned(int) => self.scalar(&Scalar::Float(*int as f64), offset),
            Scalar::Float(float) => match float_to_json(*float) {
                Some(json) => self.text += &json,
                None => self.placeholder(offset, "JSON has no infinite number and no NaN; quote the value"),
            },
            Scalar::Text(text) => self.string(text),
        }
    }

    fn string(&mut self, text: &str) {
        if text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            self.text += &serde_json::to_string(text).unwrap_or_default();
        } else {
            self.text.push('"');
            self.text += text;
            self.text.push('"');
        }
    }

    /// Starts a list's element, or a member's value, that is written at `offset`.
    pub fn start_entry(&mut self, offset: usize) {
        if self.with_offsets {
            _ = write!(self.text, "[{offset},");
        }
    }

    pub fn end_entry(&mut self) {
        if self.with_offsets {
            self.text.push(']');
        }
        self.text.push(',');
    }

    pub fn open_list(&mut self) {
        self.text.push('[');
    }

    pub fn close_list(&mut self) {
        self.close(']');
    }

    pub fn open_map(&mut self) -> OpenMap {
        self.text.push('{');
        OpenMap { first_key: self.keys.len() }
    }

    pub fn key(&mut self, key: Scalar<'_>, offset: usize) {
        let start = self.text.len();
        match key.into_key() {
            Some(key) => self.string(&key),
            None => self.placeholder(offset, "a key cannot be null, or an integer past 63 bits; quote it"),
        }
        self.end_key(start);
    }

    fn end_key(&mut self, start: usize) {
        self.keys.push(KeySpan { start, end: self.text.len() });
        self.text.push(':');
    }

    /// Replaces the map or list of maps from `start` on with its members. Returns false for any other value.
    ///
    /// They override the keys above them, and the first map of a list overrides the others.
    pub fn merge(&mut self, start: usize) -> bool {
        let value = self.text.split_off(start);
        if !value.starts_with('[') {
            return self.copy_members(&value);
        }
        Vec::from_iter(json::elements(&value)).into_iter().rev().all(|element| {
            let map = split_offset(element).filter(|_| self.with_offsets).map_or(element, |(_, map)| map);
            self.copy_members(map)
        })
    }

    fn copy_members(&mut self, map: &str) -> bool {
        for (key, value) in json::members(map) {
            let start = self.text.len();
            self.text += key.quoted;
            self.end_key(start);
            self.text.extend([value, ","]);
        }
        map.starts_with('{')
    }

    /// Ends a map. Of equal keys, only the last stays.
    pub fn close_map(&mut self, map: OpenMap) {
        let keys = &self.keys[map.first_key..];
        let name = |key: &KeySpan| &self.text.as_bytes()[key.start..key.end];
        let is_repeated = |index: usize| keys[..index].iter().any(|earlier| name(earlier) == name(&keys[index]));
        if keys.len() > FEW_KEYS || (1..keys.len()).any(is_repeated) {
            let last: HashMap<&[u8], usize> = keys.iter().map(|key| (name(key), key.start)).collect();
            if last.len() < keys.len() {
                let ends = keys[1..].iter().map(|next| next.start).chain([self.text.len()]);
                let kept = keys.iter().zip(ends).filter(|(key, _)| last[name(key)] == key.start);
                let members: String = kept.map(|(key, end)| &self.text[key.start..end]).collect();
                self.text.replace_range(keys[0].start.., &members);
            }
        }
        self.keys.truncate(map.first_key);
        self.close('}');
    }

    fn close(&mut self, bracket: char) {
        if self.text.ends_with(',') {
            self.text.pop();
        }
        self.text.push(bracket);
    }
}
