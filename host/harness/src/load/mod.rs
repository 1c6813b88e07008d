//! Finds and reads test files. Every mistake that can be seen without running a test is reported here.

mod cargo_build;
mod check;
mod plan;
mod plugin;
mod sources;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kubehook_cluster::yaml;

pub use self::plan::TestPlan;
use self::plugin::Plugin;
pub use self::plugin::PluginVersion;
use self::sources::Sources;
use crate::error::Error;
use crate::format::TestFile;

/// The tests of some files, with all that they read.
pub struct Suite {
    pub(crate) tests: Vec<TestPlan>,
}

impl Suite {
    /// The `.wasm` files that the tests load.
    pub fn modules(&self) -> BTreeSet<&Path> {
        self.tests.iter().flat_map(TestPlan::versions).map(|version| version.module_path.as_path()).collect()
    }
}

/// Finds and reads test files.
#[derive(Default)]
pub struct Loader {
    filter: Option<String>,
    module: Option<PathBuf>,
    sources: Sources,
}

impl Loader {
    /// Keeps only the tests whose name holds `text`, in any case.
    #[must_use]
    pub fn filter(self, text: &str) -> Self {
        Self { filter: Some(text.to_owned()), ..self }
    }

    /// Tests this `.wasm` file, in place of the one that each test file leads to.
    #[must_use]
    pub fn module(self, path: impl Into<PathBuf>) -> Self {
        Self { module: Some(path.into()), ..self }
    }

    /// Reads these test files, and the `*.test.yaml` files below these folders. Finding no test is an error.
    pub fn load(&mut self, paths: &[impl AsRef<Path>]) -> Result<Suite, Error> {
        self.sources = Sources::default();
        let files = self.sources.find(paths.iter().map(|path| path.as_ref().to_owned()).collect()).map_err(Error)?;
        if files.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| path.as_ref().to_string_lossy()).collect();
            return Err(Error(format!("there is no *.test.yaml file at or below {}", paths.join(", "))));
        }
        let mut tests = Vec::new();
        let mut problems = Vec::new();
        for file in files {
            match self.sources.read_text(&file).and_then(|text| self.plan(&file, &text)) {
                Ok(plans) => tests.extend(plans),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { self.select(tests) } else { Err(Error(problems.join("\n"))) }
    }

    /// Reads `text` as if it were the test file at `path`.
    pub fn parse(&mut self, path: impl AsRef<Path>, text: &str) -> Result<Suite, Error> {
        self.sources = Sources::default();
        let tests = self.plan(path.as_ref(), text).map_err(Error)?;
        self.select(tests)
    }

    /// Whether loading again could give something else, since a file was changed, added or removed.
    pub fn is_outdated(&self) -> bool {
        self.sources.have_changed()
    }

    /// The folders to watch for changes that make the suite [outdated](Self::is_outdated).
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        self.sources.folders()
    }

    fn plan(&mut self, path: &Path, text: &str) -> Result<Vec<TestPlan>, String> {
        let file = TestFile::parse(text).map_err(|error| error.in_file(path.display()))?;
        let in_file = |problem| yaml::Error { line: None, problem }.in_file(path.display());
        let plugin =
            Plugin::of(path, file.plugin.as_deref(), self.module.clone(), &mut self.sources).map_err(in_file)?;
        TestPlan::all_in(path, file, &plugin, &mut self.sources).map_err(|error| error.in_file(path.display()))
    }

    fn select(&self, mut tests: Vec<TestPlan>) -> Result<Suite, Error> {
        let Some(filter) = &self.filter else { return Ok(Suite { tests }) };
        let all = tests.len();
        tests.retain(|test| test.name.to_lowercase().contains(&filter.to_lowercase()));
        if tests.is_empty() {
            return Err(Error(format!("no test has {filter:?} in its name, out of {all}")));
        }
        Ok(Suite { tests })
    }
}
