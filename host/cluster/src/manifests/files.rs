//! Reads files and folders of manifests, and stops at the first that is broken.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use walkdir::WalkDir;

use super::{Leftovers, Manifests};
use crate::{Invalid, bounded, yaml};

/// The size limit of one file or stream of manifests.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// How many of a file's skipped documents get a note of their own.
const MAX_NOTES: usize = 10;

/// The files and folders at or below `path`, in name order, without hidden ones.
pub fn walk(path: &Path) -> impl Iterator<Item = walkdir::Result<walkdir::DirEntry>> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    // An editor's lock file is a hidden link to nowhere, which fails before the filter sees it.
    let hidden_link = |error: &walkdir::Error| {
        error.depth() > 0
            && error.path().and_then(Path::file_name).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible);
    entries.filter(move |entry| !entry.as_ref().is_err_and(hidden_link))
}

/// Whether a file from [`walk`] is read: it was named itself, or has a manifest's extension.
pub fn is_read(file: &walkdir::DirEntry) -> bool {
    file.depth() == 0 || has_manifest_extension(file.path())
}

/// Whether a file's name ends in `.yaml`, `.yml` or `.json`.
pub fn has_manifest_extension(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

impl Manifests {
    /// Adds the objects in a file, or in the `.yaml`, `.yml` and `.json` files below a folder.
    pub fn read_path(&mut self, path: &Path) -> Result<(), Invalid> {
        let unreadable =
            |path: &Path, error: &dyn fmt::Display| Invalid(format!("cannot read {}: {error}", path.display()));
        for entry in walk(path) {
            let entry = entry.map_err(|error| match error.io_error() {
                Some(cause) => unreadable(error.path().unwrap_or(path), cause),
                None => unreadable(path, &error),
            })?;
            if entry.file_type().is_dir() {
                continue;
            }
            let file = entry.path();
            if is_read(&entry) {
                let name = file.to_string_lossy();
                let bytes = bounded::read_file(file, MAX_FILE_BYTES).map_err(|error| read_error(&name, &error))?;
                self.read_bytes(&name, &bytes)?;
            } else {
                self.notes.push(format!("skipped {}: it is not a .yaml, .yml or .json file", file.display()));
            }
        }
        Ok(())
    }

    /// Adds the objects in a stream called `name`.
    pub fn read_stream(&mut self, name: &str, stream: impl Read) -> Result<(), Invalid> {
        self.read_bytes(name, &bounded::read(stream, MAX_FILE_BYTES).map_err(|error| read_error(name, &error))?)
    }

    /// Adds the objects in the content of a file called `name`.
    pub fn read_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<(), Invalid> {
        let objects_before = self.objects.len();
        let text = yaml::decode(bytes).map_err(|error| Invalid(error.in_file(name)))?;
        let Leftovers { other_documents, errors } = self.add_text(name, &text)?;
        if let Some(error) = errors.first() {
            return Err(Invalid(error.in_file(name)));
        }
        if self.objects.len() == objects_before {
            self.notes.push(format!("skipped {name}: it holds no Kubernetes object"));
            return Ok(());
        }
        for line in other_documents.iter().take(MAX_NOTES) {
            self.notes.push(format!("skipped the document at {name}:{line}: it is not a Kubernetes object"));
        }
        if other_documents.len() > MAX_NOTES {
            self.notes.push(format!("skipped {} more such documents in {name}", other_documents.len() - MAX_NOTES));
        }
        Ok(())
    }
}

fn read_error(name: &str, error: &io::Error) -> Invalid {
    let advice = if error.kind() == io::ErrorKind::FileTooLarge { "; split it into several files" } else { "" };
    Invalid(format!("cannot read {name}: {error}{advice}"))
}
