//! Takes a plugin's progress over from other parts, after a change of the shard count or a move to another shard.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_cluster::{Decoder, ObjectKey, Projection, Shard};
use kubehook_informer::Dormant;

use super::error::{CheckpointError, Malformed};
use super::format::{
    BlockWriter, PartHeader, PartKey, RecordReader, SavedPart, SavedSubscription, StoredPosition, SubscriptionHeader,
    parse_log,
};
use super::log::LogReader;

/// What the logs of the other shards have for one part.
#[derive(Default)]
pub struct Siblings {
    pub parts: Vec<SavedPart>,
    /// Why some logs could not be read, where trying again would not help.
    pub errors: Vec<CheckpointError>,
}

/// Reads the parts that overlap `key`, and are later than `generation`, from the logs of `shards` shards or more.
pub async fn read_siblings(
    own: &LogReader,
    mut shards: u32,
    key: &PartKey,
    generation: u64,
) -> Result<Siblings, CheckpointError> {
    let is_wanted = |other: &PartKey, other_generation: u64| other.overlaps(key) && other_generation > generation;
    let mut siblings = Siblings::default();
    let mut next = 0;
    while next < shards {
        let reader = LogReader { store: Arc::clone(&own.store), shard: next };
        next += 1;
        if reader.shard == own.shard {
            continue;
        }
        let read = async {
            let Some(head) = reader.head().await?.0 else { return Ok(BTreeMap::new()) };
            shards = shards.max(head.shards.count);
            if !head.parts.iter().any(|entry| is_wanted(&entry.key, entry.generation)) {
                return Ok(BTreeMap::new());
            }
            parse_log(&reader.read().await?.bytes).map_err(|problem| problem.at(reader.location()))
        };
        match read.await {
            Ok(parts) => {
                let wanted = parts.into_values().filter(|part| is_wanted(&part.header.key, part.header.generation));
                siblings.parts.extend(wanted);
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => siblings.errors.push(error),
        }
    }
    Ok(siblings)
}

/// The part `key`, with each object's record from the latest of `sources` that handled the object.
pub fn merge(key: PartKey, mut sources: Vec<SavedPart>) -> Result<SavedPart, Malformed> {
    sources.sort_by_key(|source| Reverse(source.header.generation));
    let generation = sources.first().map_or(0, |latest| latest.header.generation) + 1;
    let mut merged = SavedPart::new(PartHeader { key, generation, unused_since: None });

    let names: BTreeSet<_> = sources.iter().flat_map(|source| source.subscriptions.keys()).collect();
    for name in names {
        let having =
            sources.iter().filter_map(|source| Some((source.header.key.shard, source.subscriptions.get(name)?)));
        merged.subscriptions.extend(
            merge_subscription(merged.header.key.shard, &having.collect::<Vec<_>>())?
                .map(|saved| (name.clone(), saved)),
        );
    }

    // The host cannot tell which namespace a key of the state is about, so each shard gets that of all the last shards.
    let mut taken = BTreeSet::new();
    let count = |source: &SavedPart| source.header.key.shard.map(Shard::count);
    for source in sources.iter().filter(|source| sources.first().map(count) == Some(count(source))) {
        if taken.insert(source.header.key.shard) {
            for (key, value) in &source.state {
                merged.state.entry(key.clone()).or_insert_with(|| Arc::clone(value));
            }
        }
    }
    Ok(merged)
}

/// `sources` are the latest first, each with the shard that saved it.
fn merge_subscription(
    shard: Option<Shard>,
    sources: &[(Option<Shard>, &SavedSubscription)],
) -> Result<Option<SavedSubscription>, Malformed> {
    let Some((_, latest)) = sources.first() else { return Ok(None) };
    let handles = |shard: Option<Shard>, key: &ObjectKey| shard.is_none_or(|shard| shard.handles(key));
    let scope = &latest.header.scope;
    let mut header = SubscriptionHeader { positions: Vec::new(), ..latest.header.clone() };
    let mut writer = BlockWriter::new(scope.is_metadata_only());
    let mut blocks = Vec::new();

    for (index, (source_shard, source)) in sources.iter().enumerate() {
        let positions = source.header.positions.iter().cloned();
        header
            .positions
            .extend(positions.map(|saved| StoredPosition { shard: saved.shard.or(*source_shard), ..saved }));

        let selectors = Arc::new(source.header.scope.selectors()?);
        let has_other_selectors = *selectors != scope.selectors()?;
        let resource = scope.resource(&header.key.kind)?;
        let projection = Projection { keep: None, managed_fields: true };
        let decoder =
            source.header.scope.has_bodies_for(scope).then(|| Decoder::new(Arc::clone(&resource), projection));
        RecordReader::new(resource, decoder, &|_| None).read(&source.blocks, |mut record, _| {
            if !handles(shard, &record.key) || sources[..index].iter().any(|(later, _)| handles(*later, &record.key)) {
                return Ok(());
            }
            if has_other_selectors {
                record.dormant.get_or_insert_with(|| Dormant { selectors: Arc::clone(&selectors), since: None });
            }
            writer.push(&record, |_| true)?;
            if writer.is_full() {
                blocks.push(writer.take_block()?);
            }
            Ok(())
        })?;
        if source_shard.is_none() {
            break;
        }
    }
    if !writer.is_empty() {
        blocks.push(writer.take_block()?);
    }
    Ok(Some(SavedSubscription { header, blocks }))
}
