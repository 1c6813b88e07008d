//! What a length, a count or a compressed block can make a reader allocate.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Kind, Query, Resource};
use kubehook_informer::{Lifetime, NextChange, Record, Stage};

use super::{head_of, summarize};
use crate::checkpoint::format::{
    Block, BlockWriter, Compressed, Frame, Head, PartHeader, PartKey, RecordReader, pack_state, parse_log,
};

fn part(unused_since: Option<SystemTime>) -> Frame {
    Frame::Part(PartHeader { key: PartKey { plugin: "a".to_owned(), shard: None }, generation: 1, unused_since })
}

fn log_of(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
    let mut log = Vec::new();
    frames.into_iter().for_each(|frame| frame.append_to(&mut log).unwrap());
    log
}

fn problem(head: &Head, log: &[u8]) -> String {
    summarize(head.encode().unwrap(), log).unwrap_err().to_string()
}

fn config_maps() -> Arc<Resource> {
    Arc::new(Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap())
}

/// A block with one record, which has the same object `count` times.
fn block_of(json: &str, count: usize, has_bodies: bool) -> Block {
    let object = Query::all(config_maps()).decoder().decode(json).unwrap();
    let lifetime =
        || Lifetime { object: object.clone(), stage: Stage::Handled, next: NextChange::None, deletion: None };
    let record =
        Record { key: object.key().clone(), lifetimes: (0..count).map(|_| lifetime()).collect(), dormant: None };
    let mut writer = BlockWriter::new(false);
    writer.push(&record, |_| has_bodies).unwrap();
    writer.take_block().unwrap()
}

/// For each object in the block, whether it lacks its body.
fn read_partial(block: Block) -> Result<Vec<bool>, String> {
    let mut partial = Vec::new();
    let decoder = Query::all(config_maps()).decoder();
    let read = RecordReader::new(config_maps(), Some(decoder), &|_| None).read(&[block], |record, _| {
        partial.extend(record.lifetimes.iter().map(|lifetime| lifetime.object.is_partial()));
        Ok(())
    });
    read.map(|()| partial).map_err(|problem| problem.0)
}

#[test]
fn a_small_block_that_expands_past_its_limit_is_damage() {
    let zeros = |mebibytes: usize| Compressed::new(&vec![0; (mebibytes << 20) + 1], usize::MAX).unwrap();
    for (frame, limit) in
        [(Frame::State(zeros(64)), "limit of 64 MiB"), (Frame::Subscription(zeros(8)), "limit of 8 MiB")]
    {
        let log = log_of([part(None), frame]);
        assert!(log.len() < 10_000);
        assert!(problem(&head_of(&log), &log).contains(limit));
    }
    assert!(read_partial(Block { index: zeros(8), bodies: zeros(0) }).unwrap_err().contains("limit of 8 MiB"));
}

#[test]
fn a_long_name_with_many_lifetimes_is_damage() {
    let block = block_of(&format!(r#"{{"metadata":{{"name":"{}"}}}}"#, "x".repeat(1 << 20)), 10_000, false);
    assert_eq!(read_partial(block).unwrap_err(), "a record has more objects than fit in a block");
}

#[test]
fn bodies_that_do_not_fit_in_a_block_are_saved_by_their_identity() {
    let block = block_of(&format!(r#"{{"metadata":{{"name":"a"}},"data":"{}"}}"#, "x".repeat(15 << 20)), 5, true);
    assert_eq!(read_partial(block).unwrap(), [false, false, false, false, true]);
}

#[test]
fn state_that_is_larger_than_a_block_is_saved_whole() {
    let value = Arc::<[u8]>::from(vec![7; 13 << 20]);
    let changes = Vec::from_iter((0..5).map(|key| (key.to_string(), Some(Arc::clone(&value)))));
    let log = log_of([part(None)].into_iter().chain(pack_state(&changes).unwrap().into_iter().map(Frame::State)));
    let state = parse_log(&log).unwrap().pop_first().unwrap().1.state;
    assert!(state.len() == 5 && state.values().all(|saved| *saved == value));
}

#[test]
fn a_head_with_impossible_numbers_is_damage() {
    let log = log_of([part(None)]);
    let edits: [fn(&mut Head); 5] = [
        |head| head.segments.push(head.segments[0]),
        |head| head.segments[0].bytes = usize::MAX,
        |head| head.snapshot = 2,
        |head| head.last_slot = u32::MAX,
        |head| head.shards.count = u32::MAX,
    ];
    for edit in edits {
        let mut head = head_of(&log);
        edit(&mut head);
        assert!(problem(&head, &log).contains("is damaged"));
    }
}

#[test]
fn a_time_that_cannot_be_shown_is_damage() {
    let time = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 40));
    let log = log_of([part(time)]);
    assert!(problem(&head_of(&log), &log).contains("after the year 9999"));
    assert!(problem(&Head { saved_at: time, ..Head::default() }, &[]).contains("after the year 9999"));
}
