//! A document's anchors, and the limits on what its aliases add.

use std::collections::HashMap;

use super::scalar::Scalar;
use super::{Result, fault};

const MAX_ANCHORS: usize = 1_000_000;
/// How much JSON a document's anchors may hold, beside twice the document's size.
const MAX_ANCHORED_BYTES: usize = 64 << 20;

const TOO_MUCH_ANCHORED: &str = "the document is past the limit on anchored values; use fewer anchors, or split it";
const TOO_MUCH_TEXT: &str =
    "with its aliases expanded, the file is past the limit on text; use fewer aliases, or split the file";
const TOO_MANY_VALUES: &str =
    "with its aliases expanded, the file is past kubectl's limit on values from aliases; use fewer aliases";

#[derive(Clone)]
pub enum Anchored<'a> {
    Scalar(Scalar<'a>),
    Collection(Collection),
}

/// A map or a list.
#[derive(Clone)]
pub struct Collection {
    pub json: String,
    /// How many keys and values it has, itself included.
    pub nodes: usize,
    /// How many levels it has, itself included.
    pub levels: usize,
}

impl Anchored<'_> {
    fn bytes(&self) -> usize {
        match self {
            Self::Scalar(Scalar::Text(text)) => text.len(),
            Self::Scalar(_) => 0,
            Self::Collection(collection) => collection.json.len(),
        }
    }
}

pub struct Anchors<'a> {
    /// An anchor has no value until its map or list ends.
    values: HashMap<&'a str, Option<Anchored<'a>>>,
    anchored_bytes_left: usize,
    alias_bytes_left: &'a mut usize,
    /// The keys and values so far, with aliases expanded.
    pub nodes: usize,
    nodes_from_aliases: usize,
}

impl<'a> Anchors<'a> {
    pub fn new(document_length: usize, alias_bytes_left: &'a mut usize) -> Self {
        Self {
            values: HashMap::new(),
            anchored_bytes_left: MAX_ANCHORED_BYTES + 2 * document_length,
            alias_bytes_left,
            // kubectl counts the document itself.
            nodes: 1,
            nodes_from_aliases: 0,
        }
    }

    /// Starts an anchored value. From here on, the name no longer means an earlier value.
    pub fn open(&mut self, name: &'a str, offset: usize) -> Result<()> {
        self.values.insert(name, None);
        if self.values.len() > MAX_ANCHORS { fault(offset, TOO_MUCH_ANCHORED) } else { Ok(()) }
    }

    /// Ends an anchored value. An anchor of the same name inside it is the later one, and stays.
    pub fn close(&mut self, name: &'a str, value: Anchored<'a>, offset: usize) -> Result<()> {
        let Some(left) = self.anchored_bytes_left.checked_sub(value.bytes()) else {
            return fault(offset, TOO_MUCH_ANCHORED);
        };
        self.anchored_bytes_left = left;
        self.values.entry(name).or_default().get_or_insert(value);
        Ok(())
    }

    /// The value of an alias, which is charged to the limits.
    pub fn expand(&mut self, name: &str, offset: usize) -> Result<Anchored<'a>> {
        let value = match self.values.get(name) {
            Some(Some(value)) => value,
            Some(None) => return fault(offset, "this alias is inside the value that it refers to"),
            None => return fault(offset, "this alias has no anchor above it in its document; or quote the value"),
        };
        let Some(left) = self.alias_bytes_left.checked_sub(value.bytes()) else { return fault(offset, TOO_MUCH_TEXT) };
        *self.alias_bytes_left = left;
        let value = value.clone();
        let nodes = if let Anchored::Collection(collection) = &value { collection.nodes } else { 1 };
        self.nodes += nodes;
        self.nodes_from_aliases += nodes;
        self.count_node(offset)?;
        Ok(value)
    }

    /// Counts a key or a value. kubectl lets aliases make 99% of 400,000 of them, falling to 10% of 4,000,000.
    pub fn count_node(&mut self, offset: usize) -> Result<()> {
        self.nodes += 1;
        if self.nodes_from_aliases <= 100 || self.nodes <= 1000 {
            return Ok(());
        }
        let nodes = self.nodes as f64;
        let allowed = 0.99 - 0.89 * ((nodes - 400_000.0) / 3_600_000.0).clamp(0.0, 1.0);
        if self.nodes_from_aliases as f64 / nodes > allowed { fault(offset, TOO_MANY_VALUES) } else { Ok(()) }
    }
}
