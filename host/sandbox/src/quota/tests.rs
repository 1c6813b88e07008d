//! Quotas, through the functions that a guest calls.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, StreamError};
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::*;
use crate::Folder;

const QUOTA: Quota = Quota { bytes: 100, files: 5 };
const FULL: Result<(), ErrorCode> = Err(ErrorCode::InsufficientSpace);

/// A descriptor's index in the resource table.
#[derive(Clone, Copy)]
struct Fd(u32);

impl Fd {
    fn get(self) -> Resource<Descriptor> {
        Resource::new_borrow(self.0)
    }
}

struct Guest {
    wasi: WasiCtx,
    table: ResourceTable,
    quotas: InstanceQuotas,
    roots: Vec<Fd>,
}

fn code<T>(result: FsResult<T>) -> Result<T, ErrorCode> {
    result.map_err(|error| error.downcast().unwrap())
}

fn writable(path: &Path) -> Folder {
    Folder { path: path.to_owned(), guest_path: path.display().to_string(), writable: true, quota: QUOTA }
}

/// A guest with one empty writable folder.
fn guest() -> (TempDir, Guest) {
    let folder = TempDir::new().unwrap();
    let guest = Guest::new(&UsageRegistry::default(), &[writable(folder.path())]);
    (folder, guest)
}

impl Guest {
    fn new(registry: &UsageRegistry, folders: &[Folder]) -> Self {
        let mut wasi = WasiCtx::builder();
        for folder in folders {
            let permissions = if folder.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(&folder.path, &folder.guest_path, permissions).unwrap();
        }
        let quotas = InstanceQuotas::new(registry, folders).unwrap();
        let mut guest = Self { wasi: wasi.build(), table: ResourceTable::new(), quotas, roots: Vec::new() };
        guest.roots = guest.fs().get_directories().unwrap().iter().map(|(fd, _)| Fd(fd.rep())).collect();
        guest
    }

    fn fs(&mut self) -> QuotaFilesystem<'_> {
        let wasi = WasiFilesystemCtxView { ctx: self.wasi.filesystem(), table: &mut self.table };
        QuotaFilesystem { wasi, quotas: &mut self.quotas }
    }

    async fn open(&mut self, parent: Fd, path: &str, flags: OpenFlags) -> Result<Fd, ErrorCode> {
        let access = if flags.contains(OpenFlags::CREATE) { DescriptorFlags::WRITE } else { DescriptorFlags::READ };
        let opened = self.fs().open_at(parent.get(), PathFlags::SYMLINK_FOLLOW, path.into(), flags, access).await;
        code(opened).map(|fd| Fd(fd.rep()))
    }

    async fn create(&mut self, path: &str) -> Fd {
        self.open(self.roots[0], path, OpenFlags::CREATE).await.unwrap()
    }

    fn close(&mut self, fd: Fd) {
        HostDescriptor::drop(&mut self.fs(), Resource::new_own(fd.0)).unwrap();
    }

    async fn write(&mut self, fd: Fd, length: usize, offset: u64) -> Result<(), ErrorCode> {
        code(self.fs().write(fd.get(), vec![1; length], offset).await).map(drop)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> Result<(), ErrorCode> {
        code(self.fs().set_size(fd.get(), size).await)
    }

    /// Creates or replaces a file, and closes it.
    async fn save(&mut self, parent: Fd, path: &str, length: usize) -> Result<(), ErrorCode> {
        let fd = self.open(parent, path, OpenFlags::CREATE | OpenFlags::TRUNCATE).await?;
        let written = self.write(fd, length, 0).await;
        self.close(fd);
        written
    }

    async fn unlink(&mut self, path: &str) {
        let root = self.roots[0];
        self.fs().unlink_file_at(root.get(), path.into()).await.unwrap();
    }

    async fn rename(&mut self, from: Fd, to: Fd, path: &str) -> Result<(), ErrorCode> {
        code(self.fs().rename_at(from.get(), path.into(), to.get(), path.into()).await)
    }

    async fn link(&mut self, from: Fd, path: &str, to: Fd, new_path: &str) -> Result<(), ErrorCode> {
        code(self.fs().link_at(from.get(), PathFlags::empty(), path.into(), to.get(), new_path.into()).await)
    }

    fn stream(&mut self, fd: Fd, offset: Option<u64>) -> DynOutputStream {
        let stream = match offset {
            Some(offset) => self.fs().write_via_stream(fd.get(), offset),
            None => self.fs().append_via_stream(fd.get()),
        };
        self.table.delete(stream.unwrap()).unwrap()
    }

    fn causes(&self) -> Vec<RefusalCause> {
        self.quotas.take_refusals().into_iter().map(|refusal| refusal.cause).collect()
    }
}

fn length(folder: &TempDir, path: &str) -> u64 {
    folder.path().join(path).metadata().unwrap().len()
}

#[tokio::test]
async fn a_folder_fills_exactly_to_its_quota_and_can_still_be_overwritten() {
    let (folder, mut guest) = guest();
    let file = guest.create("a").await;
    assert_eq!(guest.write(file, 101, 0).await, FULL);
    assert_eq!(guest.write(file, 100, 0).await, Ok(()));
    assert_eq!(guest.write(file, 2, 99).await, FULL);
    assert_eq!(guest.write(file, 50, 50).await, Ok(()));
    assert_eq!(length(&folder, "a"), 100);
    assert_eq!(guest.causes(), [RefusalCause::Bytes(100)]);
    assert_eq!(guest.causes(), []);
}

#[tokio::test]
async fn holes_count() {
    let (folder, mut guest) = guest();
    let file = guest.create("a").await;
    for size in [101, u64::MAX] {
        assert_eq!(guest.set_size(file, size).await, FULL);
        assert_eq!(guest.write(file, 1, size - 1).await, FULL);
        assert!(guest.stream(file, Some(size)).blocking_write_and_flush(vec![1].into()).await.is_err());
    }
    assert_eq!(guest.set_size(file, 100).await, Ok(()));
    assert_eq!(guest.save(guest.roots[0], "b", 1).await, FULL);
    assert_eq!([length(&folder, "a"), length(&folder, "b")], [100, 0]);
}

#[tokio::test]
async fn streams_write_in_order_and_stop_at_the_quota() {
    let (folder, mut guest) = guest();
    let file = guest.create("a").await;
    let mut positioned = guest.stream(file, Some(1));
    let mut appending = guest.stream(file, None);
    positioned.blocking_write_and_flush("ab".into()).await.unwrap();
    appending.blocking_write_and_flush("--e".into()).await.unwrap();
    positioned.write("cd".into()).unwrap();
    positioned.write_ready().await.unwrap();
    assert_eq!(fs::read(folder.path().join("a")).unwrap(), b"\0abcde");

    appending.write_zeroes(95).unwrap();
    let Err(StreamError::LastOperationFailed(error)) = appending.write_ready().await else { panic!("it was written") };
    assert_eq!(error.downcast_ref::<std::io::Error>().map(ErrorCode::from), FULL.err());
    assert!(matches!(appending.check_write(), Err(StreamError::Closed)));
    assert_eq!(length(&folder, "a"), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_streams_of_two_instances_share_one_quota() {
    let folder = TempDir::new().unwrap();
    let registry = UsageRegistry::default();
    let mut guests = [(); 2].map(|()| Guest::new(&registry, &[writable(folder.path())]));
    let mut streams = Vec::new();
    for (guest, name) in guests.iter_mut().zip(["a", "b"]) {
        let file = guest.create(name).await;
        streams.extend((0..50).map(|_| guest.stream(file, None)));
    }
    streams.iter_mut().for_each(|stream| stream.write(vec![1; 7].into()).unwrap());
    for stream in &mut streams {
        stream.ready().await;
    }
    assert_eq!(length(&folder, "a") + length(&folder, "b"), 98);
}

#[tokio::test]
async fn files_folders_and_links_count_as_files() {
    let (_folder, mut guest) = guest();
    let root = guest.roots[0];
    guest.save(root, "a", 60).await.unwrap();
    guest.fs().create_directory_at(root.get(), "inner".into()).await.unwrap();
    let inner = guest.open(root, "inner", OpenFlags::DIRECTORY).await.unwrap();
    guest.save(inner, "b", 0).await.unwrap();
    guest.link(root, "a", inner, "hard").await.unwrap();
    guest.fs().symlink_at(root.get(), "absent".into(), "soft".into()).await.unwrap();

    assert_eq!(guest.save(inner, "c", 0).await, FULL);
    assert_eq!(guest.save(root, "soft", 0).await, FULL);
    assert_eq!(guest.link(root, "a", root, "c").await, FULL);
    assert_eq!(code(guest.fs().create_directory_at(root.get(), "c".into()).await), FULL);
    assert_eq!(code(guest.fs().symlink_at(root.get(), "a".into(), "c".into()).await), FULL);
    assert_eq!(guest.causes(), [RefusalCause::Files(5)]);

    assert_eq!(code(guest.fs().create_directory_at(root.get(), "inner".into()).await), Err(ErrorCode::Exist));
    assert_eq!(guest.save(inner, "b", 40).await, Ok(()), "a hard link's bytes count once");
    assert_eq!(guest.rename(inner, root, "b").await, Ok(()));
}

#[tokio::test]
async fn what_is_already_there_counts_and_what_a_link_points_to_does_not() {
    let outside = TempDir::new().unwrap();
    fs::write(outside.path().join("large"), [1; 1000]).unwrap();
    let (folder, mut guest) = guest();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("inner/old"), [1; 90]).unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
    assert_eq!(guest.save(guest.roots[0], "a", 11).await, FULL);
    assert_eq!(guest.save(guest.roots[0], "a", 10).await, Ok(()));
}

#[tokio::test]
async fn a_new_instance_counts_what_other_processes_have_added() {
    let folder = TempDir::new().unwrap();
    let registry = UsageRegistry::default();
    let mut old = Guest::new(&registry, &[writable(folder.path())]);
    old.save(old.roots[0], "a", 1).await.unwrap();
    fs::write(folder.path().join("added"), [1; 99]).unwrap();
    let mut new = Guest::new(&registry, &[writable(folder.path())]);
    assert_eq!(new.save(new.roots[0], "b", 1).await, FULL);
}

#[tokio::test]
async fn freed_space_is_usable_again() {
    let (folder, mut guest) = guest();
    let root = guest.roots[0];
    for name in 0..20 {
        guest.save(root, &name.to_string(), 100).await.unwrap();
        guest.save(root, &name.to_string(), 100).await.unwrap();
        guest.unlink(&name.to_string()).await;
    }
    let file = guest.create("a").await;
    guest.set_size(file, 100).await.unwrap();
    guest.set_size(file, 40).await.unwrap();
    assert_eq!(guest.save(root, "b", 60).await, Ok(()));
    fs::remove_file(folder.path().join("b")).unwrap();
    assert_eq!(guest.save(root, "c", 60).await, Ok(()));
}

#[tokio::test]
async fn a_deleted_file_counts_until_its_last_descriptor_and_stream_are_closed() {
    let folder = TempDir::new().unwrap();
    let folders = [writable(folder.path()), Folder { writable: false, ..writable(folder.path()) }];
    let mut guest = Guest::new(&UsageRegistry::default(), &folders);
    let root = guest.roots[0];
    let file = guest.create("a").await;
    guest.write(file, 100, 0).await.unwrap();
    let stream = guest.stream(file, None);
    guest.close(file);
    guest.unlink("a").await;
    assert_eq!(guest.save(root, "b", 1).await, FULL);
    drop(stream);
    assert_eq!(guest.save(root, "b", 100).await, Ok(()));

    let reader = guest.open(guest.roots[1], "b", OpenFlags::empty()).await.unwrap();
    assert_eq!(guest.write(reader, 1, 0).await, Err(ErrorCode::NotPermitted));
    guest.unlink("b").await;
    assert_eq!(guest.save(root, "c", 1).await, FULL);
    guest.close(reader);
    assert_eq!(guest.save(root, "c", 100).await, Ok(()));
}

#[tokio::test]
async fn nothing_moves_between_two_quotas_and_nested_folders_share_the_outer_one() {
    let outer = TempDir::new().unwrap();
    let paths = ["left", "right"].map(|name| outer.path().join(name));
    paths.iter().for_each(|path| fs::create_dir(path).unwrap());
    let registry = UsageRegistry::default();

    let mut apart = Guest::new(&registry, &[writable(&paths[0]), writable(&paths[1])]);
    let [left, right] = apart.roots[..] else { panic!("not two folders") };
    apart.save(left, "a", 100).await.unwrap();
    assert_eq!(apart.rename(left, right, "a").await, Err(ErrorCode::CrossDevice));
    assert_eq!(apart.link(left, "a", right, "a").await, Err(ErrorCode::CrossDevice));
    assert_eq!(apart.causes(), [RefusalCause::OtherFolder(paths[0].clone())]);

    let mut nested = Guest::new(&registry, &[writable(&paths[0]), writable(&paths[1]), writable(outer.path())]);
    let [left, right, _] = nested.roots[..] else { panic!("not three folders") };
    assert_eq!(nested.rename(left, right, "a").await, Ok(()));
    assert_eq!(nested.save(left, "b", 1).await, FULL);
}

#[tokio::test]
async fn a_folder_that_is_too_deep_to_measure_does_not_grow() {
    let (folder, mut guest) = guest();
    fs::create_dir_all(folder.path().join("a/".repeat(101))).unwrap();
    assert_eq!(guest.save(guest.roots[0], "b", 1).await, FULL);
    assert_eq!(guest.causes(), [RefusalCause::Unmeasurable("it has more than 100 levels of folders".to_owned())]);
}
