//! One subscription's progress: in its queue while it runs, and in compressed blocks otherwise.

use std::collections::HashMap;

use kubehook_cluster::ObjectKey;
use kubehook_informer::{Informer, Record, Tracker};

use super::budget::Budget;
use super::error::Malformed;
use super::format::{Block, BlockWriter, Compressed, Frame, SavedSubscription, Scope, SubscriptionHeader};

/// The length of the saved bodies of each name that has any.
pub type BodyLengths = HashMap<ObjectKey, usize>;

pub struct SubscriptionProgress {
    pub header: SubscriptionHeader,
    /// The header that the log has. `None` if the log's records are not the ones to build on.
    written: Option<SubscriptionHeader>,
    pub records: Records,
}

pub enum Records {
    Stored(Vec<Block>),
    Live(Live),
}

pub struct Live {
    pub tracker: Tracker,
    /// The informers whose changes all reach the queue. With none, the positions stay as they are.
    pub informers: Vec<Informer>,
    pub bodies: BodyLengths,
}

/// What a save has taken from one subscription.
pub struct Collected {
    /// Whether this replaces all that the log has.
    is_complete: bool,
    records: Vec<Record>,
}

impl SubscriptionProgress {
    pub fn saved(SavedSubscription { header, blocks }: SavedSubscription) -> Self {
        Self { written: Some(header.clone()), header, records: Records::Stored(blocks) }
    }

    pub fn unsaved(header: SubscriptionHeader) -> Self {
        Self { header, written: None, records: Records::Stored(Vec::new()) }
    }

    /// A copy of the progress, unless the subscription runs.
    pub fn to_saved(&self) -> Option<SavedSubscription> {
        let Records::Stored(blocks) = &self.records else { return None };
        Some(SavedSubscription { header: self.header.clone(), blocks: blocks.clone() })
    }

    pub fn require_rewrite(&mut self) {
        self.written = None;
    }

    pub fn set_scope(&mut self, scope: Scope) {
        if self.header.scope.api_version != scope.api_version || self.header.scope.keep != scope.keep {
            // The header says what the bodies after it hold.
            self.require_rewrite();
        }
        self.header.scope = scope;
    }

    pub fn read_positions(&mut self, informers: &[Informer]) {
        self.header.positions = informers.iter().filter_map(Informer::position).map(Into::into).collect();
    }

    /// Reads the positions for the last time. Call it before the queue stops getting an informer's changes.
    pub fn freeze_positions(&mut self) {
        if let Records::Live(live) = &mut self.records
            && !live.informers.is_empty()
        {
            let informers = std::mem::take(&mut live.informers);
            self.read_positions(&informers);
        }
    }

    /// Moves the records out of the queue.
    pub fn retire(&mut self, budget: &mut Budget) -> Result<(), Malformed> {
        self.freeze_positions();
        let Records::Live(live) = &mut self.records else { return Ok(()) };
        live.release(budget);
        let records = live.tracker.take_all();
        let blocks = live.encode(Collected { is_complete: true, records }, &self.header.scope, budget);
        live.release(budget);
        self.require_rewrite();
        // The tracker must go in any case, since it keeps the subscription's events in the queue.
        self.records = Records::Stored(Vec::new());
        self.records = Records::Stored(blocks?);
        Ok(())
    }

    /// Takes what has changed since the last call, or with `rewrite` everything.
    pub fn collect(&mut self, rewrite: bool, budget: &mut Budget) -> Option<Collected> {
        let mut is_complete = rewrite || self.written.is_none();
        if let Records::Live(Live { informers, .. }) = &self.records
            && !informers.is_empty()
        {
            self.read_positions(&informers.clone());
        }
        let records = match &mut self.records {
            Records::Stored(_) => Vec::new(),
            Records::Live(live) => {
                let changed = if is_complete { None } else { live.tracker.take_changed() };
                changed.unwrap_or_else(|| {
                    is_complete = true;
                    live.release(budget);
                    live.tracker.take_all()
                })
            }
        };
        let has_news = is_complete || !records.is_empty() || self.written.as_ref() != Some(&self.header);
        has_news.then_some(Collected { is_complete, records })
    }

    pub fn encode(&mut self, collected: Collected, budget: &mut Budget, log: &mut Vec<u8>) -> Result<(), Malformed> {
        if collected.is_complete {
            Frame::RemoveSubscription(self.header.key.clone()).append_to(log)?;
        }
        Frame::Subscription(self.header.pack()?).append_to(log)?;
        let blocks = match &mut self.records {
            Records::Live(live) => live.encode(collected, &self.header.scope, budget)?,
            Records::Stored(blocks) if collected.is_complete => {
                drop_bodies_beyond(blocks, budget.cap);
                blocks.clone()
            }
            Records::Stored(_) => Vec::new(),
        };
        blocks.into_iter().try_for_each(|block| Frame::Records(block).append_to(log))?;
        self.written = Some(self.header.clone());
        Ok(())
    }
}

impl Collected {
    pub fn len(&self) -> usize {
        self.records.len()
    }
}

impl Live {
    /// Gives the budget back all that this subscription's bodies had of it.
    pub fn release(&mut self, budget: &mut Budget) {
        budget.release(self.bodies.drain().map(|(_, length)| length).sum());
    }

    fn encode(&mut self, collected: Collected, scope: &Scope, budget: &mut Budget) -> Result<Vec<Block>, Malformed> {
        let Collected { is_complete, mut records } = collected;
        // Neighbours by name are alike, so they compress well together.
        records.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let mut writer = BlockWriter::new(scope.is_metadata_only());
        let mut blocks = Vec::new();
        let mut records = records.into_iter().peekable();
        while let Some(record) = records.next() {
            budget.release(self.bodies.remove(&record.key).unwrap_or_default());
            let before = writer.body_bytes();
            writer.push(&record, |length| budget.admit(length))?;
            let length = writer.body_bytes();
            if length > before {
                self.bodies.insert(record.key, length - before);
            }
            let is_full = writer.is_full();
            if is_full || records.peek().is_none() {
                let block = writer.take_block()?;
                // A few changed objects compress worse than they will in the next snapshot.
                if is_full || is_complete {
                    budget.measure(length, block.bodies.size());
                }
                blocks.push(block);
            }
        }
        Ok(blocks)
    }
}

fn drop_bodies_beyond(blocks: &mut [Block], cap: u64) {
    let mut total = 0;
    for block in blocks {
        total += block.bodies.size() as u64;
        if total > cap {
            block.bodies = Compressed::default();
        }
    }
}
