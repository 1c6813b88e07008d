//! The files that kubehook puts into a project.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use crate::{Error, Language, Result};

static SDKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk");
static SHARED_TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/template");

const TEMPLATE: &str = "template";

/// Contents by relative path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Where the SDKs come from.
#[derive(Clone, Debug, Default)]
pub enum Sdks {
    /// The SDKs that are built into kubehook.
    #[default]
    BuiltIn,
    /// The `sdk` folder of a checkout, for work on an SDK.
    Folder(PathBuf),
}

impl Sdks {
    /// The files in a folder below `sdk/`, without its template.
    pub(crate) fn library(&self, name: &str) -> Result<Files> {
        Ok(strip_in_suffix(self.all(name)?.into_iter().filter(|(path, _)| !path.starts_with(TEMPLATE))))
    }

    pub(crate) fn template(&self, language: Language) -> Result<Files> {
        Ok(strip_in_suffix(embedded(&SHARED_TEMPLATE).into_iter().chain(below(TEMPLATE, self.all(language.id())?))))
    }

    fn all(&self, name: &str) -> Result<Files> {
        match self {
            Self::BuiltIn => Ok(below(name, embedded(&SDKS)).collect()),
            Self::Folder(sdks) => {
                let folder = sdks.join(name);
                let mut files = Files::new();
                for entry in WalkDir::new(&folder).follow_links(true) {
                    let path = entry.map_err(|error| Error::File(folder.clone(), error.into()))?.into_path();
                    if path.is_file() {
                        files.insert(path.clone(), read(&path)?);
                    }
                }
                Ok(below(folder, files).collect())
            }
        }
    }
}

fn embedded(folder: &Dir<'_>) -> Files {
    let own = folder.files().map(|file| (file.path().to_owned(), file.contents().to_vec()));
    own.chain(folder.dirs().flat_map(embedded)).collect()
}

fn below(folder: impl AsRef<Path>, files: Files) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    files.into_iter().filter_map(move |(path, bytes)| Some((path.strip_prefix(&folder).ok()?.to_owned(), bytes)))
}

/// Removes `.in` from file names. That suffix hides a file such as `Cargo.toml` from cargo and git in this crate.
fn strip_in_suffix(files: impl Iterator<Item = (PathBuf, Vec<u8>)>) -> Files {
    let plain = |path: PathBuf| if path.extension() == Some("in".as_ref()) { path.with_extension("") } else { path };
    files.map(|(path, bytes)| (plain(path), bytes)).collect()
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::at(path))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes)).map_err(Error::at(path))
}

pub fn write_all(folder: &Path, files: &Files) -> Result<()> {
    files.iter().try_for_each(|(path, bytes)| write(&folder.join(path), bytes))
}

pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map_err(Error::at(path)),
        Ok(_) => fs::remove_file(path).map_err(Error::at(path)),
        Err(_) => Ok(()),
    }
}
