//! `wasi:filesystem` with quotas. wasmtime's implementation resolves every path, and serves whatever adds nothing.
//!
//! A descriptor with no writable folder is read-only, so wasmtime refuses changes through it.

use std::fs::File;
use std::sync::Arc;

use wasmtime::component::{HasData, Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDescriptor, HostDirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::InstanceQuotas;
use super::folder::{Position, WritableFolder};
use super::stream::FileStream;
use super::usage::CountGuard;

type Fd = Resource<Descriptor>;

/// One instance's view of the file system.
pub struct QuotaFilesystem<'a> {
    pub wasi: WasiFilesystemCtxView<'a>,
    pub quotas: &'a mut InstanceQuotas,
}

struct HasQuotaFilesystem;

impl HasData for HasQuotaFilesystem {
    type Data<'a> = QuotaFilesystem<'a>;
}

/// Replaces the `wasi:filesystem` that `linker` has.
pub fn replace_filesystem<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> QuotaFilesystem<'_>,
) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    preopens::add_to_linker::<T, HasQuotaFilesystem>(linker, view)?;
    types::add_to_linker::<T, HasQuotaFilesystem>(linker, view)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl QuotaFilesystem<'_> {
    /// The file behind `fd` and its folder, if it is a file in a writable folder.
    fn writable_file(&self, fd: &Fd) -> FsResult<Option<(Arc<WritableFolder>, Arc<File>)>> {
        Ok(match self.wasi.table.get(fd)? {
            Descriptor::File(file) => self.quotas.folder_of(fd).map(|folder| (folder, Arc::clone(&file.file))),
            Descriptor::Dir(_) => None,
        })
    }

    fn open_stream(&mut self, fd: &Fd, position: Position) -> FsResult<Option<Resource<DynOutputStream>>> {
        let Some((folder, file)) = self.writable_file(fd)? else { return Ok(None) };
        let stream: DynOutputStream = Box::new(FileStream::new(folder, file, position));
        Ok(Some(self.wasi.table.push(stream)?))
    }

    /// Reserves an entry for `path`, unless it exists. Create the entry before dropping the result.
    async fn reserve_entry(&mut self, fd: &Fd, flags: PathFlags, path: &str) -> FsResult<Option<CountGuard>> {
        let Some(folder) = self.quotas.folder_of(fd) else { return Ok(None) };
        let count = folder.usage.lock().await;
        if self.wasi.stat_at(Resource::new_borrow(fd.rep()), flags, path.to_owned()).await.is_ok() {
            return Ok(Some(count));
        }
        Ok(Some(folder.reserve_entry(count).await?))
    }

    fn check_same_folder(&self, source: &Fd, target: &Fd) -> FsResult<()> {
        match self.quotas.folder_of(source).zip(self.quotas.folder_of(target)) {
            Some((source, target)) => Ok(target.check_same_folder(&source)?),
            None => Ok(()),
        }
    }
}

impl preopens::Host for QuotaFilesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let folders = preopens::Host::get_directories(&mut self.wasi)?;
        self.quotas.add_preopens(folders.iter().map(|(fd, _)| fd));
        Ok(folders)
    }
}

impl HostDescriptor for QuotaFilesystem<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let may_create = open_flags.contains(OpenFlags::CREATE);
        let _reserved = if may_create { self.reserve_entry(&fd, path_flags, &path).await? } else { None };
        let folder = self.quotas.folder_of(&fd);
        let opened = self.wasi.open_at(fd, path_flags, path, open_flags, flags).await?;
        if let Descriptor::File(file) = self.wasi.table.get(&opened)? {
            self.quotas.add_open_file(&file.file, folder.as_deref());
        }
        self.quotas.add_descriptor(&opened, folder);
        Ok(opened)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let _reserved = self.reserve_entry(&fd, PathFlags::empty(), &path).await?;
        self.wasi.create_directory_at(fd, path).await
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let _reserved = self.reserve_entry(&fd, PathFlags::empty(), &path).await?;
        self.wasi.symlink_at(fd, target, path).await
    }

    async fn link_at(&mut self, fd: Fd, flags: PathFlags, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        self.check_same_folder(&fd, &new_fd)?;
        let _reserved = self.reserve_entry(&new_fd, PathFlags::empty(), &new_path).await?;
        self.wasi.link_at(fd, flags, path, new_fd, new_path).await
    }

    async fn rename_at(&mut self, fd: Fd, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        self.check_same_folder(&fd, &new_fd)?;
        // A scan could miss a file that moves meanwhile.
        let _count = match self.quotas.folder_of(&fd) {
            Some(folder) => Some(folder.usage.lock().await),
            None => None,
        };
        self.wasi.rename_at(fd, path, new_fd, new_path).await
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        match self.writable_file(&fd)? {
            Some((folder, file)) => Ok(folder.set_size(file, size).await?),
            None => self.wasi.set_size(fd, size).await,
        }
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let Some((folder, file)) = self.writable_file(&fd)? else { return self.wasi.write(fd, bytes, offset).await };
        let length = bytes.len() as u64;
        folder.write(file, Position::At(offset), bytes.into()).await?;
        Ok(length)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.open_stream(&fd, Position::At(offset))?.map_or_else(|| self.wasi.write_via_stream(fd, offset), Ok)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.open_stream(&fd, Position::End)?.map_or_else(|| self.wasi.append_via_stream(fd), Ok)
    }

    // The other methods add nothing to a folder.

    async fn advise(&mut self, fd: Fd, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        self.wasi.advise(fd, offset, length, advice).await
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        self.wasi.sync(fd).await
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        self.wasi.sync_data(fd).await
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        self.wasi.get_flags(fd).await
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        self.wasi.get_type(fd).await
    }

    async fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        self.wasi.set_times(fd, accessed, modified).await
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        self.wasi.set_times_at(fd, flags, path, accessed, modified).await
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        self.wasi.read(fd, length, offset).await
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.wasi.read_via_stream(fd, offset)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        self.wasi.read_directory(fd).await
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.wasi.readlink_at(fd, path).await
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.wasi.stat(fd).await
    }

    async fn stat_at(&mut self, fd: Fd, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.wasi.stat_at(fd, flags, path).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.wasi.remove_directory_at(fd, path).await
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.wasi.unlink_file_at(fd, path).await
    }

    async fn is_same_object(&mut self, fd: Fd, other: Fd) -> wasmtime::Result<bool> {
        self.wasi.is_same_object(fd, other).await
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.wasi.metadata_hash(fd).await
    }

    async fn metadata_hash_at(&mut self, fd: Fd, flags: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        self.wasi.metadata_hash_at(fd, flags, path).await
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        HostDescriptor::drop(&mut self.wasi, fd)
    }
}

impl HostDirectoryEntryStream for QuotaFilesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        self.wasi.read_directory_entry(stream).await
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        HostDirectoryEntryStream::drop(&mut self.wasi, stream)
    }
}

impl types::Host for QuotaFilesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        self.wasi.convert_error_code(error)
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.wasi.filesystem_error_code(error)
    }
}
