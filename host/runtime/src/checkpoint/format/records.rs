//! Blocks of records. The objects' JSON is compressed apart from the rest, so that it can be skipped or dropped.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_cluster::{Decoder, Extent, Object, ObjectKey, Resource};
use kubehook_informer::{DeleteCause, Deletion, Dormant, Lifetime, NextChange, Record, Selectors, Stage};
use serde::{Deserialize, Serialize};

use super::compressed::{Compressed, MAX_EXPANDED_BYTES, MAX_STRUCTURE_BYTES};
use super::scope::parse_selectors;
use crate::checkpoint::error::Malformed;

/// A block ends when it has this much to compress.
const BLOCK_BYTES: usize = 512 << 10;
/// About the memory that an object takes beside its name, if only its identity is known.
const IDENTITY_BYTES: usize = 256;

#[derive(Clone, Deserialize, Serialize)]
pub struct Block {
    /// One [`StoredRecord`] after another.
    pub index: Compressed,
    /// The bodies, in the order in which the index has them. If this is empty, they were all dropped.
    pub bodies: Compressed,
}

#[derive(Deserialize, Serialize)]
struct StoredRecord<'a> {
    namespace: Option<&'a str>,
    name: &'a str,
    #[serde(borrow)]
    lifetimes: Vec<StoredLifetime<'a>>,
    dormant: Option<StoredDormant>,
}

#[derive(Deserialize, Serialize)]
struct StoredLifetime<'a> {
    uid: &'a str,
    object: StoredObject<'a>,
    #[serde(with = "StoredStage")]
    stage: Stage,
    #[serde(with = "StoredNextChange")]
    next: NextChange,
    deletion: Option<StoredDeletion<'a>>,
}

#[derive(Deserialize, Serialize)]
struct StoredObject<'a> {
    version: &'a str,
    body: Option<Body>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Body {
    length: usize,
    /// The object is a Secret whose data was left out.
    lacks_data: bool,
}

#[derive(Deserialize, Serialize)]
struct StoredDeletion<'a> {
    #[serde(borrow)]
    object: StoredObject<'a>,
    final_state_unknown: bool,
    #[serde(with = "StoredCause")]
    cause: DeleteCause,
}

#[derive(Deserialize, Serialize)]
struct StoredDormant {
    labels: String,
    fields: String,
    since: Option<SystemTime>,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Stage")]
enum StoredStage {
    Handled,
    InitialAdd,
    Add { merged: bool },
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "NextChange")]
enum StoredNextChange {
    None,
    At(Box<str>),
    Unknown,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "DeleteCause")]
enum StoredCause {
    Deleted,
    Unmatched,
    Unsubscribed,
}

/// Collects records until they fill a block.
pub struct BlockWriter {
    index: Vec<u8>,
    bodies: Vec<u8>,
    is_metadata_only: bool,
}

impl BlockWriter {
    pub fn new(is_metadata_only: bool) -> Self {
        Self { index: Vec::new(), bodies: Vec::new(), is_metadata_only }
    }

    /// Adds a record. `admit` gets the length of each body, and decides whether it is kept.
    pub fn push(&mut self, record: &Record, mut admit: impl FnMut(usize) -> bool) -> Result<(), Malformed> {
        let mut lifetimes = Vec::with_capacity(record.lifetimes.len());
        for Lifetime { object, stage, next, deletion } in &record.lifetimes {
            let stored = self.push_object(object, &mut admit);
            let deletion = deletion.as_ref().map(|deletion| StoredDeletion {
                object: self.push_object(&deletion.object, &mut admit),
                final_state_unknown: deletion.final_state_unknown,
                cause: deletion.cause,
            });
            lifetimes.push(StoredLifetime {
                uid: object.uid(),
                object: stored,
                stage: *stage,
                next: next.clone(),
                deletion,
            });
        }
        let dormant = record.dormant.as_ref().map(|Dormant { selectors, since }| StoredDormant {
            labels: selectors.labels.to_string(),
            fields: selectors.fields.to_string(),
            since: *since,
        });
        let stored = StoredRecord { namespace: record.key.namespace(), name: record.key.name(), lifetimes, dormant };
        postcard::to_io(&stored, &mut self.index).map(drop).map_err(Malformed::new)
    }

    pub fn is_full(&self) -> bool {
        self.index.len() + self.bodies.len() >= BLOCK_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The length of the bodies that the next block will have.
    pub fn body_bytes(&self) -> usize {
        self.bodies.len()
    }

    pub fn take_block(&mut self) -> Result<Block, Malformed> {
        let block = Block {
            index: Compressed::new(&self.index, MAX_STRUCTURE_BYTES)?,
            bodies: Compressed::new(&self.bodies, MAX_EXPANDED_BYTES)?,
        };
        self.index.clear();
        self.bodies.clear();
        Ok(block)
    }

    fn push_object<'a>(&mut self, object: &'a Object, admit: impl FnOnce(usize) -> bool) -> StoredObject<'a> {
        let kept = match object.extent() {
            Extent::Identity => None,
            _ if object.kind().is_secret() => object.without_data().ok().map(Cow::Owned),
            _ => Some(Cow::Borrowed(object)),
        };
        let body = kept.and_then(|kept| {
            let length = kept.as_cached().json_length();
            (self.bodies.len() + length <= MAX_EXPANDED_BYTES && admit(length)).then(|| {
                self.bodies.extend_from_slice(kept.json().as_bytes());
                Body { length, lacks_data: kept.is_partial() && !self.is_metadata_only }
            })
        });
        StoredObject { version: object.version(), body }
    }
}

/// Turns blocks back into records.
pub struct RecordReader<'a> {
    resource: Arc<Resource>,
    /// Reads bodies. Without one, an object that is not cached is reduced to its identity.
    decoder: Option<Decoder>,
    cached: &'a dyn Fn(&ObjectKey) -> Option<Object>,
    selectors: HashMap<(String, String), Arc<Selectors>>,
}

/// The bodies of one block, which are expanded when the first is needed.
struct Bodies<'a> {
    compressed: &'a Compressed,
    expanded: Option<Vec<u8>>,
}

impl<'a> RecordReader<'a> {
    /// An object that `cached` has in the same version is shared, and its body is not read.
    pub fn new(
        resource: Arc<Resource>,
        decoder: Option<Decoder>,
        cached: &'a dyn Fn(&ObjectKey) -> Option<Object>,
    ) -> Self {
        Self { resource, decoder, cached, selectors: HashMap::new() }
    }

    /// Passes on the last record of each name that has one, with the length of its stored bodies.
    pub fn read(
        &mut self,
        blocks: &[Block],
        mut on_record: impl FnMut(Record, usize) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut seen = HashSet::new();
        for block in blocks.iter().rev() {
            let index = block.index.expand(MAX_STRUCTURE_BYTES)?;
            let mut bodies = Bodies { compressed: &block.bodies, expanded: None };
            let mut rest = index.as_slice();
            let mut offset = 0_usize;
            while !rest.is_empty() {
                let stored: StoredRecord<'_>;
                (stored, rest) = postcard::take_from_bytes(rest).map_err(Malformed::new)?;
                stored.check_size()?;
                let key = ObjectKey::new(stored.namespace, stored.name);
                let length = stored.body_bytes();
                if seen.insert(key.clone()) && !stored.lifetimes.is_empty() {
                    let kept = if block.bodies.size() == 0 { 0 } else { length };
                    on_record(self.record(key, stored, &mut bodies, offset)?, kept)?;
                }
                offset = offset.saturating_add(length);
            }
        }
        Ok(())
    }

    fn record(
        &mut self,
        key: ObjectKey,
        stored: StoredRecord<'_>,
        bodies: &mut Bodies<'_>,
        mut offset: usize,
    ) -> Result<Record, Malformed> {
        let cached = (self.cached)(&key);
        let key = cached.as_ref().map_or(key, |cached| cached.key().clone());
        let mut object = |uid: &str, StoredObject { version, body }: StoredObject<'_>| {
            let start = offset;
            offset = offset.saturating_add(body.map_or(0, |body| body.length));
            if let Some(cached) = cached.as_ref().filter(|cached| cached.uid() == uid && cached.version() == version) {
                return Ok(cached.clone());
            }
            match (body.filter(|_| bodies.compressed.size() > 0), &mut self.decoder) {
                (Some(body), Some(decoder)) => {
                    let extent = if body.lacks_data { Extent::WithoutData } else { Extent::Whole };
                    decoder.decode_part(bodies.text(start, offset)?, extent).map_err(Malformed::new)
                }
                _ => Ok(Object::from_identity(&self.resource, key.clone(), uid, version)),
            }
        };
        let mut lifetimes = Vec::with_capacity(stored.lifetimes.len());
        for StoredLifetime { uid, object: first, stage, next, deletion } in stored.lifetimes {
            let mut lifetime = Lifetime { object: object(uid, first)?, stage, next, deletion: None };
            if let Some(StoredDeletion { object: last, final_state_unknown, cause }) = deletion {
                lifetime.deletion = Some(Deletion { object: object(uid, last)?, final_state_unknown, cause });
            }
            lifetimes.push(lifetime);
        }
        let dormant = stored.dormant.map(|dormant| self.dormant(dormant)).transpose()?;
        Ok(Record { key, lifetimes, dormant })
    }

    fn dormant(&mut self, StoredDormant { labels, fields, since }: StoredDormant) -> Result<Dormant, Malformed> {
        let text = (labels, fields);
        let selectors = match self.selectors.get(&text) {
            Some(known) => Arc::clone(known),
            None => Arc::new(parse_selectors(&text.0, &text.1)?),
        };
        self.selectors.insert(text, Arc::clone(&selectors));
        Ok(Dormant { selectors, since })
    }
}

impl StoredRecord<'_> {
    /// Each lifetime becomes an object with a copy of the name, so a short record could take any amount of memory.
    fn check_size(&self) -> Result<(), Malformed> {
        let each = IDENTITY_BYTES + self.name.len() + self.namespace.map_or(0, str::len);
        if self.lifetimes.len().saturating_mul(each) > MAX_EXPANDED_BYTES {
            return Err(Malformed::new("a record has more objects than fit in a block"));
        }
        Ok(())
    }

    fn body_bytes(&self) -> usize {
        let objects = self.lifetimes.iter().flat_map(|lifetime| {
            std::iter::once(&lifetime.object).chain(lifetime.deletion.as_ref().map(|deletion| &deletion.object))
        });
        objects.filter_map(|object| object.body).fold(0, |sum, body| sum.saturating_add(body.length))
    }
}

impl Bodies<'_> {
    fn text(&mut self, start: usize, end: usize) -> Result<&str, Malformed> {
        let expanded = match &mut self.expanded {
            Some(expanded) => expanded,
            missing => missing.insert(self.compressed.expand(MAX_EXPANDED_BYTES)?),
        };
        let bytes = expanded.get(start..end).ok_or_else(|| Malformed::new("a record's body is missing"))?;
        str::from_utf8(bytes).map_err(Malformed::new)
    }
}
