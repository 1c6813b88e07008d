//! The compile cache: native code on disk, one file per key.
//!
//! An entry is a CRC-32 and then the code, compressed with zstd. The checksum covers the key too. It detects damage,
//! while the folder's permissions keep other users out.

use std::fs::{self, DirBuilder, File, FileTimes, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tracing::warn;
use walkdir::WalkDir;

/// The most bytes of all entries together.
const MAX_CACHE_BYTES: u64 = 512 << 20;
/// A file counts as at least one block, which limits the number of entries too.
const BLOCK_BYTES: u64 = 4096;
const COMPRESSION_LEVEL: i32 = 1;

pub struct CodeCache {
    folder: PathBuf,
    max_bytes: u64,
    /// Keeps two writers from counting on the same free space.
    writing: Mutex<()>,
}

impl CodeCache {
    /// Opens the cache in `folder`, unless another user could write there. Its native code runs outside the sandbox.
    pub fn open(folder: &Path) -> io::Result<Self> {
        create_private_folder(folder)?;
        check_only_this_user_writes(&folder.metadata()?)?;
        // Eviction deletes any file, so the entries get a folder to themselves.
        let folder = folder.canonicalize()?.join("compiled");
        create_private_folder(&folder)?;
        Ok(Self { folder, max_bytes: MAX_CACHE_BYTES, writing: Mutex::default() })
    }

    /// The folder that [`open`](Self::open) was given.
    pub fn root(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// The code that was stored under `key`, if its entry is intact.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.folder.join(key);
        match self.read(&path, key) {
            Ok(code) => Some(code),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                warn!("compiling a module again, since {} cannot be used: {error}", path.display());
                None
            }
        }
    }

    /// Stores `code`, and deletes the least recently used entries to make room for it.
    pub fn put(&self, key: &str, code: &[u8]) -> io::Result<()> {
        let compressed = zstd::bulk::compress(code, COMPRESSION_LEVEL)?;
        let checksum = checksum(key, &compressed);
        let room = self.max_bytes.checked_sub(size_on_disk((checksum.len() + compressed.len()) as u64));
        let room = room.ok_or_else(|| io::Error::other("it is larger than the whole cache"))?;

        let _writing = self.writing.lock();
        self.evict_down_to(room);
        // The entry is not synced, since the checksum detects one that a power loss left incomplete.
        let mut entry = NamedTempFile::new_in(&self.folder)?;
        entry.write_all(&checksum)?;
        entry.write_all(&compressed)?;
        entry.persist(self.folder.join(key))?;
        Ok(())
    }

    fn read(&self, path: &Path, key: &str) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        check_only_this_user_writes(&file.metadata()?)?;
        let mut entry = Vec::new();
        (&file).take(self.max_bytes).read_to_end(&mut entry)?;
        let intact = entry.split_first_chunk().filter(|(stored, compressed)| **stored == checksum(key, compressed));
        let (_, compressed) = intact.ok_or_else(|| io::Error::other("its checksum is wrong"))?;
        // Most mounts do not update the access time on every read.
        file.set_times(FileTimes::new().set_accessed(SystemTime::now())).ok();
        decompress(compressed)
    }

    /// Deletes the least recently used files. Other hosts may be deleting them too, so errors are ignored.
    fn evict_down_to(&self, max_bytes: u64) {
        let found = WalkDir::new(&self.folder).into_iter().flatten();
        let found = found.filter_map(|entry| Some((entry.metadata().ok()?, entry.into_path())));
        let mut files: Vec<_> = found.filter(|(metadata, _)| metadata.is_file()).collect();
        files.sort_by_key(|(metadata, _)| metadata.accessed().ok());
        let mut total: u64 = files.iter().map(|(metadata, _)| size_on_disk(metadata.len())).sum();
        for (metadata, path) in files {
            if total <= max_bytes {
                break;
            }
            fs::remove_file(path).ok();
            total -= size_on_disk(metadata.len());
        }
    }
}

fn decompress(compressed: &[u8]) -> io::Result<Vec<u8>> {
    let length = zstd::zstd_safe::get_frame_content_size(compressed).ok().flatten();
    let length = length.and_then(|length| usize::try_from(length).ok());
    zstd::bulk::decompress(compressed, length.ok_or_else(|| io::Error::other("it does not state its length"))?)
}

fn checksum(key: &str, compressed: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.as_bytes());
    hasher.update(compressed);
    hasher.finalize().to_le_bytes()
}

fn size_on_disk(length: u64) -> u64 {
    length.max(BLOCK_BYTES)
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn check_only_this_user_writes(metadata: &Metadata) -> io::Result<()> {
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user could write to it"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;

    fn cache(max_bytes: u64) -> (TempDir, CodeCache) {
        let folder = TempDir::new().unwrap();
        let cache = CodeCache { max_bytes, ..CodeCache::open(&folder.path().join("cache")).unwrap() };
        (folder, cache)
    }

    /// Bytes that do not compress.
    fn code(length: usize) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(1);
        std::iter::repeat_with(|| random.u8(..)).take(length).collect()
    }

    #[test]
    fn an_entry_with_any_bit_flipped_or_any_other_length_is_a_miss() {
        let (_folder, cache) = cache(MAX_CACHE_BYTES);
        cache.put("a", &code(200)).unwrap();
        let path = cache.folder.join("a");
        let entry = fs::read(&path).unwrap();
        let flipped = (0..entry.len() * 8).map(|bit| {
            let mut damaged = entry.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            damaged
        });
        let truncated = (0..entry.len()).map(|length| entry[..length].to_vec());
        for damaged in flipped.chain(truncated).chain([[&entry[..], &[0]].concat(), vec![0; entry.len()]]) {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get("a"), None);
        }
        fs::write(&path, entry).unwrap();
        assert_eq!(cache.get("a"), Some(code(200)));
    }

    #[test]
    fn an_entry_under_another_key_or_that_others_could_write_is_a_miss() {
        let (_folder, cache) = cache(MAX_CACHE_BYTES);
        cache.put("a", &code(200)).unwrap();
        fs::copy(cache.folder.join("a"), cache.folder.join("b")).unwrap();
        assert_eq!(cache.get("b"), None);
        fs::set_permissions(cache.folder.join("a"), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.get("a"), None);
    }

    #[test]
    fn the_least_recently_used_files_are_evicted_whatever_they_are() {
        let (_folder, cache) = cache(45_000);
        fs::create_dir(cache.folder.join("other")).unwrap();
        fs::write(cache.folder.join("other/file"), code(10_000)).unwrap();
        ["a", "b", "c"].iter().for_each(|key| cache.put(key, &code(10_000)).unwrap());
        for (seconds, name) in (1..).zip(["other/file", "a", "b", "c"]) {
            let times = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            File::open(cache.folder.join(name)).unwrap().set_times(times).unwrap();
        }
        cache.get("a").unwrap();
        cache.put("d", &code(20_000)).unwrap();
        let exists = ["other/file", "a", "b", "c", "d"].map(|name| cache.folder.join(name).exists());
        assert_eq!(exists, [false, true, false, true, true]);
    }

    #[test]
    fn code_that_is_larger_than_the_cache_evicts_nothing() {
        let (_folder, cache) = cache(10_000);
        cache.put("a", &code(200)).unwrap();
        assert!(cache.put("b", &code(20_000)).is_err());
        assert_eq!(cache.get("a"), Some(code(200)));
    }
}
