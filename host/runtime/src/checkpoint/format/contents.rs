//! Reads the log into the parts that it describes. Records stay compressed.

use std::collections::BTreeMap;

use kubehook_capabilities::StateEntries;
use kubehook_informer::{Lifetime, NextChange, Stage};

use super::frame::{Frame, PartHeader, PartKey, SubscriptionHeader, SubscriptionKey};
use super::records::{Block, RecordReader};
use super::state::apply_state;
use super::time::check_time;
use crate::checkpoint::error::Malformed;

/// One plugin's progress.
#[derive(Clone)]
pub struct SavedPart {
    pub header: PartHeader,
    pub subscriptions: BTreeMap<SubscriptionKey, SavedSubscription>,
    pub state: StateEntries,
    /// How much of the log is the part's.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct SavedSubscription {
    pub header: SubscriptionHeader,
    /// Oldest first.
    pub blocks: Vec<Block>,
}

impl SavedPart {
    pub fn new(header: PartHeader) -> Self {
        Self { header, subscriptions: BTreeMap::new(), state: StateEntries::new(), bytes: 0 }
    }
}

/// What a subscription's records hold.
#[derive(Default)]
pub struct RecordCounts {
    pub records: usize,
    /// Records with an add, a change or a delete that the plugin has not finished.
    pub unfinished: usize,
    /// Records of objects that the subscription no longer covers.
    pub dormant: usize,
    /// Records that have no body.
    pub identity_only: usize,
}

impl SavedSubscription {
    pub fn count(&self) -> Result<RecordCounts, Malformed> {
        let mut counts = RecordCounts::default();
        let is_finished = |lifetime: &Lifetime| {
            lifetime.stage == Stage::Handled && lifetime.next == NextChange::None && lifetime.deletion.is_none()
        };
        let resource = self.header.scope.resource(&self.header.key.kind)?;
        RecordReader::new(resource, None, &|_| None).read(&self.blocks, |record, body_bytes| {
            counts.records += 1;
            counts.dormant += usize::from(record.dormant.is_some());
            counts.unfinished += usize::from(record.dormant.is_none() && !record.lifetimes.iter().all(is_finished));
            counts.identity_only += usize::from(body_bytes == 0);
            Ok(())
        })?;
        Ok(counts)
    }
}

pub fn parse_log(mut log: &[u8]) -> Result<BTreeMap<PartKey, SavedPart>, Malformed> {
    let mut parser = Parser::default();
    while !log.is_empty() {
        let (frame, rest) = postcard::take_from_bytes(log).map_err(Malformed::new)?;
        parser.apply(frame)?;
        if let Ok(part) = parser.part() {
            part.bytes += log.len() - rest.len();
        }
        log = rest;
    }
    Ok(parser.parts)
}

#[derive(Default)]
struct Parser {
    parts: BTreeMap<PartKey, SavedPart>,
    part: Option<PartKey>,
    subscription: Option<SubscriptionKey>,
}

impl Parser {
    fn apply(&mut self, frame: Frame) -> Result<(), Malformed> {
        match frame {
            Frame::Part(header) => {
                check_time(header.unused_since)?;
                self.part = Some(header.key.clone());
                self.subscription = None;
                let part = self.parts.entry(header.key.clone()).or_insert_with(|| SavedPart::new(header.clone()));
                part.header = header;
            }
            Frame::RemovePart(key) => {
                self.part = None;
                self.parts.remove(&key);
            }
            Frame::Subscription(packed) => {
                let header = SubscriptionHeader::unpack(&packed)?;
                check_time(header.unused_since)?;
                self.subscription = Some(header.key.clone());
                let subscriptions = &mut self.part()?.subscriptions;
                let blocks = subscriptions.remove(&header.key).map(|earlier| earlier.blocks).unwrap_or_default();
                subscriptions.insert(header.key.clone(), SavedSubscription { header, blocks });
            }
            Frame::RemoveSubscription(key) => drop(self.part()?.subscriptions.remove(&key)),
            Frame::Records(block) => self.subscription()?.blocks.push(block),
            Frame::State(packed) => apply_state(&packed, &mut self.part()?.state)?,
            Frame::ClearState => self.part()?.state.clear(),
        }
        Ok(())
    }

    fn part(&mut self) -> Result<&mut SavedPart, Malformed> {
        let part = self.part.as_ref().and_then(|key| self.parts.get_mut(key));
        part.ok_or_else(|| Malformed::new("a frame belongs to no plugin"))
    }

    fn subscription(&mut self) -> Result<&mut SavedSubscription, Malformed> {
        let key = self.subscription.clone();
        let subscriptions = &mut self.part()?.subscriptions;
        key.and_then(|key| subscriptions.get_mut(&key))
            .ok_or_else(|| Malformed::new("records belong to no subscription"))
    }
}
