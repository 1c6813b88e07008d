//! A checkpoint that was written in format 1. Its files stand for what users have stored, so they are never edited.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::checkpoint::FolderStore;
use crate::dispatch::tests::fixture::{Setup, World};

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

#[tokio::test(start_paused = true)]
#[ignore]
async fn generate() {
    use crate::dispatch::tests::fixture::advance;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoint-1");
    let world = World::new(Some(Arc::new(FolderStore::new(path, vec!["https://cluster.example".to_owned()]))));
    let setup = Setup { has_durable_state: true, ..Setup::default() };
    let mut host = world.host(None);
    for name in ["handled", "changed", "undelivered", "finished", "lab/uncovered"] {
        host.put(name, 1).await;
    }
    host.load(setup.clone()).await.unwrap();
    advance(3).await;
    host.state.restore([("key".to_owned(), Arc::from(*b"value"))].into());
    host.load(Setup { namespaces: vec!["default"], ..setup }).await.unwrap();
    host.put("changed", 2).await;
    host.delete("finished").await;
    advance(100).await;
    host.pause();
    host.put("busy", 1).await;
    host.delete("undelivered").await;
    host.put("unfinished", 1).await;
    host.put("passing", 1).await;
    host.delete("passing").await;
    host.shut_down().await;
}
