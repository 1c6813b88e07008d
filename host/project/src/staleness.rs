//! Tells whether a project's module was built from its present source.
//!
//! A build records the digest of each source file, so a checkout or a `touch` makes no module stale. A module that
//! came from elsewhere has no record, and only its time can be compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Project, Result, Sources, files};

const RECORD_FILE: &str = "built.json";
/// A build's own tools may rewrite these files.
const REWRITTEN_FILES: [&str; 4] = ["Cargo.lock", "go.mod", "go.sum", "package-lock.json"];
/// A checkout or a copy writes a module and its source in any order, within about this time.
const COPY_DURATION: Duration = Duration::from_secs(5);

/// The digest of each source file, by its path in the project.
pub(crate) type SourceDigests = BTreeMap<String, String>;

#[derive(Deserialize, Serialize)]
struct BuildRecord {
    /// The digest of the module.
    module: String,
    sources: SourceDigests,
}

impl Project {
    /// Returns a source file that has changed, come or gone since the project's module was built.
    pub fn changed_source(&self) -> Result<Option<String>> {
        let module = self.folder().join(self.module());
        let module_digest = digest(&files::read(&module)?);
        let record = files::read(&self.managed_path(RECORD_FILE)).ok();
        let record = record.and_then(|json| serde_json::from_slice::<BuildRecord>(&json).ok());
        let Some(record) = record.filter(|record| record.module == module_digest) else {
            return self.source_newer_than(&module);
        };
        let present = self.source_digests();
        let mut paths = present.keys().chain(record.sources.keys());
        Ok(paths.find(|path| present.get(*path) != record.sources.get(*path)).cloned())
    }

    pub(crate) fn source_digests(&self) -> SourceDigests {
        let files = self.source_files().into_iter();
        files.filter_map(|(name, path)| Some((name, digest(&files::read(&path).ok()?)))).collect()
    }

    /// Records a build. `sources` are from before it, so that a file that was saved meanwhile counts as changed.
    pub(crate) fn record_build(&self, module: &[u8], mut sources: SourceDigests) -> Result<()> {
        let is_rewritten = |name: &str| REWRITTEN_FILES.contains(&name);
        sources.retain(|name, _| !is_rewritten(name));
        sources.extend(self.source_digests().into_iter().filter(|(name, _)| is_rewritten(name)));
        let path = self.managed_path(RECORD_FILE);
        let json = serde_json::to_vec(&BuildRecord { module: digest(module), sources });
        files::write(&path, &json.map_err(|error| Error::File(path.clone(), error.into()))?)
    }

    fn source_newer_than(&self, module: &Path) -> Result<Option<String>> {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified());
        let built = modified(module).map_err(Error::at(module))?;
        let is_newer = |path: &Path| modified(path).is_ok_and(|saved| saved > built + COPY_DURATION);
        Ok(self.source_files().into_iter().find(|(_, path)| is_newer(path)).map(|(name, _)| name))
    }

    /// The full path of each source file, by its path in the project.
    fn source_files(&self) -> BTreeMap<String, PathBuf> {
        let sources = Sources::of(self);
        let paths = sources.files().filter(|path| self.language().is_source(path));
        let named = |path: &Path| Some((path.strip_prefix(self.folder()).ok()?.display().to_string(), path.to_owned()));
        paths.filter_map(named).collect()
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::SystemTime;

    use tempfile::TempDir;

    use super::*;
    use crate::Sdks;

    /// A Go project with a module, and no record of its build.
    fn project() -> (TempDir, Project) {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("kubehook.toml"), "name = 'a'\nlanguage = 'go'").unwrap();
        let project = Project::open(folder.path(), Sdks::BuiltIn).unwrap();
        save(&project, "dist/a.wasm", "module");
        save(&project, "main.go", "first");
        (folder, project)
    }

    fn save(project: &Project, path: &str, text: &str) {
        files::write(&project.folder().join(path), text.as_bytes()).unwrap();
    }

    fn backdate_module(project: &Project) {
        let module = File::open(project.folder().join(project.module())).unwrap();
        module.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }

    fn changed(project: &Project) -> Option<String> {
        project.changed_source().unwrap()
    }

    #[test]
    fn a_recorded_build_is_stale_only_when_the_content_of_its_source_differs() {
        let (_folder, project) = project();
        project.record_build(b"module", project.source_digests()).unwrap();
        backdate_module(&project);
        for other in ["README.md", "a.yaml", "a.test.yaml", "manifests/web.yaml", "junit.xml"] {
            save(&project, other, "text");
        }
        assert_eq!(changed(&project), None);

        save(&project, "main.go", "second");
        assert_eq!(changed(&project).as_deref(), Some("main.go"));
        save(&project, "main.go", "first");
        save(&project, "more/new.go", "");
        assert_eq!(changed(&project).as_deref(), Some("more/new.go"));
        files::remove(&project.folder().join("more")).unwrap();
        files::remove(&project.folder().join("main.go")).unwrap();
        assert_eq!(changed(&project).as_deref(), Some("main.go"));
    }

    #[test]
    fn a_save_during_the_build_counts_and_a_lock_file_that_the_build_wrote_does_not() {
        let (_folder, project) = project();
        let before = project.source_digests();
        save(&project, "go.sum", "written by the build");
        project.record_build(b"module", before.clone()).unwrap();
        assert_eq!(changed(&project), None);

        save(&project, "main.go", "second");
        project.record_build(b"module", before).unwrap();
        assert_eq!(changed(&project).as_deref(), Some("main.go"));
    }

    #[test]
    fn a_module_from_elsewhere_is_stale_only_if_it_is_clearly_older() {
        let (_folder, project) = project();
        project.record_build(b"another module", SourceDigests::new()).unwrap();
        assert_eq!(changed(&project), None);
        backdate_module(&project);
        assert_eq!(changed(&project).as_deref(), Some("main.go"));
    }
}
