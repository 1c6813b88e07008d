//! A checkpoint that was written in format 1. Its files stand for what users have stored, so they are never edited.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::checkpoint::FolderStore;
use crate::dispatch::tests::fixture::{Setup, World};

/// It has a snapshot and deltas, durable state, handled and uncovered objects, and unfinished adds and deletes.
#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("shard-0");
    fs::create_dir(&copy).unwrap();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoint-1/shard-0")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), copy.join(file.file_name())).unwrap();
    }
    let world = World::new(Some(Arc::new(FolderStore::new(folder.path().to_owned(), Vec::new()))));

    // The cluster is empty, so the plugin hears of every record.
    let host = world.run(&Setup { has_durable_state: true, ..Setup::default() }, None).await;
    let mut calls = host.finished();
    calls.sort();
    let expected = [
        "add passing 1",
        "add uncovered 1 initial",
        "add unfinished 1",
        "delete busy 1",
        "delete changed 2",
        "delete handled 1",
        "delete passing 1",
        "delete uncovered 1",
        "delete undelivered 1",
        "delete unfinished 1",
    ];
    assert_eq!(calls, expected);
    assert_eq!(host.state.entries(), [("key".to_owned(), Arc::from(*b"value"))].into());
}
