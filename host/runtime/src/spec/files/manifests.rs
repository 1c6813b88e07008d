//! Keeps an in-memory cluster equal to some manifest files.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kubehook_cluster::manifests::{self, Manifests};
use kubehook_cluster::{Invalid, MemoryCluster};

use super::file_cache::FileStamp;
use super::paths::folders_to_watch;
use super::warnings::Warnings;

/// The files and folders behind `--from`.
pub struct ManifestFiles {
    cluster: MemoryCluster,
    paths: Vec<PathBuf>,
    /// The objects from sources that cannot be read twice, such as stdin.
    fixed: Manifests,
    stamps: Option<Vec<(PathBuf, FileStamp)>>,
    folders: BTreeSet<PathBuf>,
    warnings: Warnings,
    scan_time: Duration,
}

impl ManifestFiles {
    /// Reads nothing yet. The cluster will hold the objects in `fixed` and below `paths`.
    pub fn new(cluster: MemoryCluster, paths: Vec<PathBuf>, fixed: Manifests) -> Self {
        Self {
            cluster,
            paths,
            fixed,
            stamps: None,
            folders: BTreeSet::new(),
            warnings: Warnings::default(),
            scan_time: Duration::ZERO,
        }
    }

    /// If the files have changed, updates the cluster to match them. After an error the cluster is unchanged.
    ///
    /// This blocks on the file system.
    pub fn sync(&mut self) -> Result<(), Invalid> {
        let started = Instant::now();
        let stamps = self.scan();
        self.scan_time = started.elapsed();
        if stamps.is_some() && stamps == self.stamps {
            return Ok(());
        }
        self.stamps = stamps;
        let mut manifests = self.fixed.clone();
        self.paths.iter().try_for_each(|path| manifests.read_path(path))?;
        manifests.notes.extend(self.cluster.replace_all(manifests.objects)?);
        self.warnings.replace(manifests.notes);
        Ok(())
    }

    /// How long it takes to find that nothing has changed. Zero while a file must be read again in any case.
    pub fn idle_scan_time(&self) -> Duration {
        if self.stamps.is_some() { self.scan_time } else { Duration::ZERO }
    }

    /// The folders in which a change can matter.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        self.folders.clone()
    }

    /// Finds the folders, and returns the stamp of every file if all can be trusted.
    fn scan(&mut self) -> Option<Vec<(PathBuf, FileStamp)>> {
        self.folders =
            self.paths.iter().filter(|path| !path.is_dir()).flat_map(|path| folders_to_watch(path)).collect();
        let mut stamps = Vec::new();
        for entry in self.paths.iter().flat_map(|path| manifests::walk(path)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => drop(self.folders.insert(entry.into_path())),
                Ok(entry) if !manifests::is_read(&entry) => {}
                Ok(entry) => {
                    self.folders.extend(folders_to_watch(entry.path()));
                    stamps.push(
                        entry.metadata().ok().and_then(|metadata| Some((entry.into_path(), FileStamp::of(&metadata)?))),
                    );
                }
                Err(_) => stamps.push(None),
            }
        }
        stamps.into_iter().collect()
    }
}
