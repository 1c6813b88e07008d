//! Scratch folders in place of the granted ones, so that a test never touches those.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use kubehook_runtime::Settings;
use tempfile::TempDir;

use crate::format::Files;

#[derive(Default)]
pub struct Disk(Option<TempDir>);

impl Disk {
    pub fn fill(&mut self, files: &Files) -> io::Result<()> {
        for (seen_as, text) in files {
            let path = self.place(seen_as)?;
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    pub fn redirect(&mut self, settings: &mut Settings) -> io::Result<()> {
        for grant in &mut settings.allow.files {
            let seen_as = grant.guest_path();
            (grant.path, grant.seen_as) = (self.place(Path::new(&seen_as))?, Some(seen_as));
            fs::create_dir_all(&grant.path)?;
        }
        Ok(())
    }

    pub fn read(&mut self, seen_as: &Path) -> io::Result<Option<String>> {
        match fs::read(self.place(seen_as)?) {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn place(&mut self, seen_as: &Path) -> io::Result<PathBuf> {
        let root = self.0.take().map_or_else(TempDir::new, Ok)?;
        let names = seen_as.components().filter(|part| matches!(part, Component::Normal(_)));
        Ok(self.0.insert(root).path().join(names.collect::<PathBuf>()))
    }
}
