//! Damages each layer of the stored format 1 checkpoint, and makes the checksums and compression around it valid.

use std::path::Path;
use std::time::SystemTime;

use kubehook_fuzz::{Edits, edits, run};
use proptest::prelude::*;
use proptest::sample::Index;

use super::{OWNER, head_of, summarize};
use crate::checkpoint::error::CheckpointError;
use crate::checkpoint::format::{Compressed, Frame, Head, SavedPart, parse_log};
use crate::checkpoint::import::merge;
use crate::checkpoint::part::Part;

#[rustfmt::skip]
const BINARY_TOKENS: &[&[u8]] = &[
    &[0], &[1], &[2], &[0x7f], &[0x80], &[0xff, 0xff, 0x03], &[0xff, 0xff, 0xff, 0xff, 0x0f],
    &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
    // A time that is present, and far in the future.
    &[1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01, 0],
];
const HEAD_TOKENS: &[&[u8]] = &[b"0", b"1", b"9", b"-", b"99999", b"4294967295", b"999999999999", b"null", b"\"", b","];
const ANY_SIZE: usize = 1 << 20;

fn stored_log() -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoint-1/shard-0");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let head = Head::parse(&read("head.json"), "the fixture").unwrap();
    head.segments.iter().flat_map(|segment| read(&format!("segment-{}", segment.slot)).split_off(OWNER.len())).collect()
}

/// The log with edits to what one of its compressed blocks expands to.
fn edit_inside(mut log: &[u8], choice: Index, edits: &Edits) -> Vec<u8> {
    let mut frames = Vec::new();
    while !log.is_empty() {
        let frame: Frame;
        (frame, log) = postcard::take_from_bytes(log).unwrap();
        frames.push(frame);
    }
    let blocks = frames.iter_mut().flat_map(|frame| match frame {
        Frame::Subscription(packed) | Frame::State(packed) => vec![packed],
        Frame::Records(block) => vec![&mut block.index, &mut block.bodies],
        _ => Vec::new(),
    });
    let mut blocks = Vec::from_iter(blocks);
    let block = choice.get_mut(&mut blocks);
    **block = Compressed::new(&edits.apply(block.expand(ANY_SIZE).unwrap()), ANY_SIZE).unwrap();
    let mut edited = Vec::new();
    frames.iter().for_each(|frame| frame.append_to(&mut edited).unwrap());
    edited
}

/// Reads a log as `checkpoint show` and as a shard that takes it over. What can be read must survive another save.
fn check(log: &[u8]) -> Result<(), TestCaseError> {
    let summary = summarize(head_of(log).encode()?, log);
    prop_assert!(matches!(summary, Ok(Some(_)) | Err(CheckpointError::Damaged { .. })), "{:?}", summary);
    for (key, part) in parse_log(log).into_iter().flatten() {
        let Ok(merged) = merge(key.clone(), vec![part]) else { continue };
        let content = |part: &SavedPart| {
            let records = part.subscriptions.values().map(|saved| saved.count().map(|counts| counts.records).ok());
            (Vec::from_iter(records), part.state.clone())
        };
        let expected = content(&merged);
        let mut saved = Vec::new();
        Part::saved(merged).encode(true, &mut saved)?;
        prop_assert_eq!(parse_log(&saved)?.get(&key).map(content), Some(expected));
    }
    Ok(())
}

#[test]
fn fuzz_checkpoint_frames() {
    let log = stored_log();
    run(1000, edits(BINARY_TOKENS), |edits| check(&edits.apply(log.clone())));
}

#[test]
fn fuzz_checkpoint_blocks() {
    let log = stored_log();
    run(500, (any::<Index>(), edits(BINARY_TOKENS)), |(choice, edits)| check(&edit_inside(&log, choice, &edits)));
}

#[test]
fn fuzz_checkpoint_head() {
    let log = stored_log();
    let intact = serde_json::to_string(&Head { saved_at: Some(SystemTime::UNIX_EPOCH), ..head_of(&log) }).unwrap();
    run(1000, edits(HEAD_TOKENS), |edits| {
        let head = edits.apply_to_text(&intact);
        let envelope = format!(r#"{{"format":1,"crc":{},"head":{head}}}"#, crc32fast::hash(head.as_bytes()));
        match summarize(envelope.into_bytes(), &log) {
            Ok(summary) => prop_assert!(summary.is_some_and(|summary| [0, log.len()].contains(&summary.bytes))),
            Err(error) => prop_assert!(head != intact && !error.is_transient(), "{}", error),
        }
        Ok(())
    });
}
