//! Reads the manifests among a repository's files, and says what it could not read.

mod helm;
mod kustomize;
mod walk;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kubehook_capabilities::FindingResult;
use kubehook_cluster::manifests::{Leftovers, MAX_FILE_BYTES, Manifest, Manifests};
use kubehook_cluster::{bounded, yaml};

use self::helm::{Charts, SourceComments};
use self::kustomize::Kustomizations;
use self::walk::Files;
use super::audit::{Entry, Location, Subject, counted};

/// How many of a file's broken documents get a finding of their own.
const MAX_ERRORS_IN_FILE: usize = 20;

pub struct Repository {
    pub objects: Vec<Manifest>,
    /// Where each of `objects` is.
    pub locations: Vec<Location>,
    /// The findings on what was not read.
    pub problems: Vec<Subject>,
    pub notes: Vec<String>,
}

impl Repository {
    /// Reads files, folders, and `-` for stdin.
    pub fn read(paths: &[PathBuf], excludes: &[String]) -> Result<Self> {
        let Files { files, unreadable, ignored, excluded, others } = Files::find(paths, excludes)?;
        let mut reader = Reader { other_files: others, ..Reader::default() };
        for (path, cause) in unreadable {
            reader.report(Location::new(&path.to_string_lossy(), 1), unreadable_entry(&cause));
        }
        let mut kustomizations = Kustomizations::around(&files);
        for file in &files {
            if !kustomizations.claim(file) {
                reader.read_file(file)?;
            }
        }

        let Reader { manifests, locations, mut problems, charts, other_files } = reader;
        problems.extend(charts.into_unrendered(&locations));
        problems.extend(kustomizations.into_unrendered());
        for (count, rule, cause) in [(ignored, "ignored", "an ignore file"), (excluded, "excluded", "--exclude")] {
            let message = format!("{cause} skips {}", counted(count, "path"));
            problems
                .extend((count > 0).then(|| Subject::of(None, Entry::of_host(rule, FindingResult::Skip, &message))));
        }
        let note = (other_files > 0).then(|| format!("skipped {} with no manifest", counted(other_files, "file")));
        Ok(Self { objects: manifests.objects, locations, problems, notes: note.into_iter().collect() })
    }
}

/// The finding on a chart or a kustomization, with the command that prints its objects.
fn not_rendered(file: &Path, result: FindingResult, what: &str, command: &str) -> Subject {
    let folder = super::paths::normalized(file.parent().unwrap_or(file));
    // Helm takes `charts/web` for a chart of the repository `charts`, unless it is marked as a path.
    let folder = if folder == Path::new(".") { folder } else { Path::new(".").join(folder) };
    let folder = folder.to_string_lossy();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    let message = format!("{what}; check it with `{command} {folder} | kubehook check PLUGINS -f -`");
    Subject::of(Some(Location::new(&file.to_string_lossy(), 1)), Entry::of_host("not-rendered", result, &message))
}

fn unreadable_entry(cause: &str) -> Entry {
    Entry::of_host("unreadable", FindingResult::Error, cause)
}

#[derive(Default)]
struct Reader {
    manifests: Manifests,
    locations: Vec<Location>,
    problems: Vec<Subject>,
    charts: Charts,
    /// How many files are plainly no manifests.
    other_files: usize,
}

impl Reader {
    fn read_file(&mut self, file: &Path) -> Result<()> {
        let (name, read) = if file == Path::new("-") {
            ("stdin".into(), bounded::read(io::stdin(), MAX_FILE_BYTES))
        } else {
            (file.to_string_lossy(), bounded::read_file(file, MAX_FILE_BYTES))
        };
        let bytes = match read {
            Ok(bytes) => bytes,
            Err(error) => {
                self.report(Location::new(&name, 1), unreadable_entry(&error.to_string()));
                return Ok(());
            }
        };
        match yaml::decode(&bytes) {
            Ok(text) if self.charts.claim(file, &text) => {}
            Ok(text) => self.read_text(file, &name, &text)?,
            Err(yaml::Error { line, problem }) => {
                self.report(Location::new(&name, line.unwrap_or(1)), unreadable_entry(&problem).with_digest_of(&bytes));
            }
        }
        Ok(())
    }

    fn read_text(&mut self, file: &Path, name: &str, text: &str) -> Result<()> {
        let Leftovers { other_documents, errors } = self.manifests.add_text(name, text)?;
        let added = &self.manifests.objects[self.locations.len()..];
        if added.is_empty() && (errors.is_empty() || is_other_language(file, text)) {
            self.other_files += 1;
            return Ok(());
        }
        let sources = SourceComments::of(text, !file.is_file());
        let has_objects = !added.is_empty();
        self.locations.extend(added.iter().map(|object| {
            sources.locate(Location { origin: object.origin.clone(), pointer: object.pointer.clone(), template: None })
        }));

        let locate = |line: u64| sources.locate(Location::new(name, line.max(1)));
        for (index, error) in errors.iter().enumerate().take(MAX_ERRORS_IN_FILE) {
            let message = match errors.len() - index - 1 {
                more @ 1.. if index + 1 == MAX_ERRORS_IN_FILE => {
                    format!("{}; after it, {} cannot be read", error.problem, counted(more, "more document"))
                }
                _ => error.problem.clone(),
            };
            self.report(locate(error.line.unwrap_or(1)), unreadable_entry(&message).with_digest_of(text));
        }
        if let Some(first) = other_documents.first().filter(|_| has_objects) {
            let message = format!("skipped {} with no Kubernetes object", counted(other_documents.len(), "document"));
            self.report(locate(*first), Entry::of_host("not-an-object", FindingResult::Skip, &message));
        }
        Ok(())
    }

    fn report(&mut self, location: Location, entry: Entry) {
        self.problems.push(Subject::of(Some(location), entry));
    }
}

/// Whether a file that cannot be parsed is no manifest anyway: JSON with comments or a template, with no object's keys.
fn is_other_language(file: &Path, text: &str) -> bool {
    let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let is_extended =
        if is_json { text.contains("//") || text.contains("/*") } else { text.contains("{{") || text.contains("{%") };
    is_extended && !text.contains("apiVersion")
}
