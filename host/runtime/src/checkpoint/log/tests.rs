use std::sync::Arc;
use std::time::SystemTime;

use super::reader::LogReader;
use super::writer::{Listing, LogWriter, Ownership, SEGMENT_BYTES};
use crate::checkpoint::error::CheckpointError;
use crate::checkpoint::format::ShardCount;
use crate::checkpoint::store::{CheckpointStore, Fault, FaultyStore, FolderStore, HEAD};

fn reader(store: &(impl CheckpointStore + Clone)) -> LogReader {
    LogReader { store: Arc::new(store.clone()), shard: 0 }
}

fn listing() -> Listing {
    Listing { saved_at: SystemTime::UNIX_EPOCH, shards: ShardCount::default(), parts: Vec::new() }
}

/// A writer that has claimed the log.
async fn writer(reader: &LogReader, nonce: u64) -> LogWriter {
    let mut writer = LogWriter::new(reader.clone(), reader.read().await.unwrap().head, nonce << 32);
    writer.claim(|_| true).await.unwrap();
    writer
}

/// A log that holds `snapshot delta`.
async fn written(reader: &LogReader) -> LogWriter {
    let mut writer = writer(reader, 1).await;
    writer.replace(b"snapshot", listing()).await.unwrap();
    assert!(writer.append(b" delta", listing()).await.unwrap());
    writer
}

async fn content(reader: &LogReader) -> Vec<u8> {
    reader.read().await.unwrap().bytes
}

/// Saves `bytes` after the `committed` ones, as a delta if that is allowed and fits.
async fn save(writer: &mut LogWriter, committed: &[u8], bytes: &[u8]) -> Result<(), CheckpointError> {
    writer.claim(|_| false).await?;
    if writer.is_snapshot_due(bytes.len()) || !writer.append(bytes, listing()).await? {
        writer.replace(&[committed, bytes].concat(), listing()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_save_that_fails_at_any_write_leaves_the_log_with_all_of_it_or_none() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let store = FaultyStore::default();
        let reader = reader(&store);
        let mut writer = writer(&reader, 1).await;
        let mut committed = Vec::new();
        for round in 0..150_u8 {
            let bytes = vec![round; if random.u8(..100) == 0 { SEGMENT_BYTES + 5 } else { random.usize(1..500) }];
            let writes = random.u32(0..3);
            store
                .set_fault([Fault::FullAfter(writes), Fault::RepliesLostAfter(writes), Fault::None][random.usize(..3)]);
            let result = save(&mut writer, &committed, &bytes).await;
            let whole = [committed.as_slice(), &bytes].concat();
            let found = content(&reader).await;
            assert!(found == whole || result.is_err() && found == committed, "seed {seed}, round {round}");
            store.set_fault(Fault::None);
            if result.is_err() {
                save(&mut writer, &committed, &bytes).await.unwrap();
            }
            assert!(content(&reader).await == whole, "seed {seed}, round {round}");
            committed = whole;
        }
    }
}

#[tokio::test]
async fn small_deltas_after_a_large_snapshot_are_rewritten_only_a_few_times() {
    let store = FaultyStore::default();
    let reader = reader(&store);
    let mut writer = writer(&reader, 1).await;
    let mut whole = vec![0; 10 * SEGMENT_BYTES];
    writer.replace(&whole, listing()).await.unwrap();
    let before = store.written_bytes();
    for round in 0..1000 {
        let delta = [round as u8; 5000];
        assert!(writer.append(&delta, listing()).await.unwrap());
        whole.extend(delta);
    }
    assert!(content(&reader).await == whole);
    assert!(store.written_bytes() - before < 4 * 1000 * 5000, "{}", store.written_bytes() - before);
}

#[tokio::test]
async fn an_earlier_owner_can_change_nothing_after_a_claim() {
    let reader = reader(&FaultyStore::default());
    let mut old = written(&reader).await;
    let mut new = writer(&reader, 2).await;
    assert!(new.append(b" new", listing()).await.unwrap());

    assert!(matches!(old.append(b" old", listing()).await, Err(CheckpointError::Conflict(_))));
    assert!(matches!(old.claim(|_| false).await, Err(CheckpointError::Conflict(_))));
    assert!(old.replace(b"old", listing()).await.is_err() && old.empty_free_slots().await.is_err());
    assert!(matches!(old.ownership().await, Ok(Ownership::Other(_))));
    assert_eq!(content(&reader).await, b"snapshot delta new");
}

#[tokio::test]
async fn a_snapshot_empties_the_slots_of_what_it_replaces() {
    let store = FaultyStore::default();
    let reader = reader(&store);
    let mut writer = written(&reader).await;
    writer.replace(b"later", listing()).await.unwrap();
    writer.empty_free_slots().await.unwrap();
    for (slot, is_used) in [(1, false), (2, false), (3, true)] {
        assert_eq!(store.read(reader.slot(slot)).await.unwrap().bytes.is_some(), is_used, "{slot}");
    }
}

#[tokio::test]
async fn every_flipped_bit_and_every_cut_is_reported_as_damage() {
    let store = FaultyStore::default();
    let reader = reader(&store);
    written(&reader).await;
    for slot in [HEAD, 1, 2].map(|number| reader.slot(number)) {
        let intact = store.read(slot).await.unwrap().bytes.unwrap();
        for index in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[index] ^= 1;
            for damaged in [flipped, intact[..index].to_vec()] {
                store.edit(slot, |bytes| *bytes = Some(damaged)).await;
                assert!(matches!(reader.read().await, Err(CheckpointError::Damaged { .. })), "{slot:?} at {index}");
            }
        }
        store.edit(slot, |bytes| *bytes = Some(intact)).await;
    }
    store.edit(reader.slot(2), |bytes| *bytes = None).await;
    assert!(reader.read().await.err().unwrap().to_string().contains("its segment 2 is missing"));
}

#[tokio::test]
async fn a_writer_leaves_a_damaged_head_and_one_of_a_newer_format_alone() {
    for (head, problem) in [("{", "is damaged"), (r#"{"format": 2, "other": []}"#, "has format 2")] {
        let store = FaultyStore::default();
        let reader = reader(&store);
        let mut writer = written(&reader).await;
        store.edit(reader.slot(HEAD), |bytes| *bytes = Some(head.into())).await;
        assert!(save(&mut writer, b"", b"more").await.is_err());
        let error = save(&mut writer, b"", b"more").await.unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("kubehook checkpoint reset"), "{error}");
        assert_eq!(store.read(reader.slot(HEAD)).await.unwrap().bytes.unwrap(), head.as_bytes());
    }
}

#[tokio::test]
async fn a_log_belongs_to_a_cluster_that_shares_any_id_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let of_cluster =
        |ids: [&str; 2]| reader(&FolderStore::new(folder.path().to_owned(), ids.map(str::to_owned).into()));
    written(&of_cluster(["url", "authority"])).await;
    for ids in [["url", "renewed"], ["tunnel", "authority"]] {
        assert_eq!(content(&of_cluster(ids)).await, b"snapshot delta");
    }
    assert!(matches!(of_cluster(["other", "foreign"]).read().await, Err(CheckpointError::OtherCluster(_))));
}

#[tokio::test]
async fn files_that_a_torn_write_left_in_a_folder_are_ignored_and_reused() {
    let folder = tempfile::tempdir().unwrap();
    let open = || reader(&FolderStore::new(folder.path().to_owned(), Vec::new()));
    written(&open()).await;
    for name in ["new", "segment-3"] {
        std::fs::write(folder.path().join("shard-0").join(name), "half a wri").unwrap();
    }
    let reader = open();
    assert!(writer(&reader, 2).await.append(b" more", listing()).await.unwrap());
    assert_eq!(content(&reader).await, b"snapshot delta more");
}
