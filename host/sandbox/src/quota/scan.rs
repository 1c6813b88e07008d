//! Measures what a folder holds. The scan uses descriptors, since a guest can build paths too long to open.

use std::collections::HashSet;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// The deepest nesting that is scanned. Each level holds a descriptor open.
const MAX_DEPTH: usize = 100;

/// An amount that counts against a quota.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub files: u64,
}

impl Usage {
    pub fn plus(self, more: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(more.bytes), files: self.files.saturating_add(more.files) }
    }
}

/// A file's device and inode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(i128, i128);

impl FileId {
    pub fn of(stat: &Stat) -> Self {
        Self(stat.st_dev.into(), stat.st_ino.into())
    }
}

#[derive(Default)]
struct Scan {
    usage: Usage,
    /// The hard-linked and deleted files whose bytes have been counted.
    counted: HashSet<FileId>,
}

/// The usage of `folder`, and of those `open_files` that have been deleted.
pub fn scan(folder: &File, open_files: &[impl AsFd]) -> io::Result<Usage> {
    let mut scan = Scan::default();
    scan.add_folder(open_folder(folder.as_fd(), c".")?, 0)?;
    for file in open_files {
        let stat = rustix::fs::fstat(file)?;
        if stat.st_nlink == 0 {
            scan.add_bytes(&stat);
        }
    }
    Ok(scan.usage)
}

impl Scan {
    fn add_folder(&mut self, mut folder: Dir, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("it has more than {MAX_DEPTH} levels of folders")));
        }
        while let Some(entry) = folder.read().transpose()? {
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            match self.add_entry(folder.fd()?, name) {
                Ok(Some(inner)) => self.add_folder(inner, depth + 1)?,
                // Other processes may change the folder meanwhile. A volume's `lost+found` is closed to its users.
                Ok(None) | Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Counts one entry, and opens it if it is a folder.
    fn add_entry(&mut self, parent: BorrowedFd<'_>, name: &CStr) -> Result<Option<Dir>, Errno> {
        let stat = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
        self.usage.files += 1;
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => return open_folder(parent, name).map(Some),
            FileType::RegularFile => self.add_bytes(&stat),
            _ => {}
        }
        Ok(None)
    }

    fn add_bytes(&mut self, stat: &Stat) {
        if stat.st_nlink == 1 || self.counted.insert(FileId::of(stat)) {
            self.usage.bytes = self.usage.bytes.saturating_add(stat.st_size.unsigned_abs());
        }
    }
}

fn open_folder(parent: BorrowedFd<'_>, name: &CStr) -> Result<Dir, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Dir::new(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}
