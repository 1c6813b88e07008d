//! Reading objects from YAML and JSON files, as `kubectl apply -R -f` does.
//!
//! Objects are kept as JSON text. A tree takes ten to a hundred times as much memory, so only one is built at a time.

pub mod documents;

use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use walkdir::WalkDir;

pub use self::documents::field_lines;
use crate::{Invalid, Kind, Resource, bounded, json, yaml};

const MAX_FILE_BYTES: u64 = 512 << 20;
/// The most objects in all files together.
const MAX_OBJECTS: usize = 1_000_000;
/// The most JSON in all files' objects together.
const MAX_TOTAL_BYTES: usize = 1 << 30;
/// The most values in one object. An object that an API server stores has far fewer.
const MAX_OBJECT_VALUES: usize = 500_000;
/// The most lists around one object.
const MAX_LIST_DEPTH: usize = 16;
/// How many of a file's skipped documents get a note of their own.
const MAX_NOTES: usize = 10;

/// One object from a file.
#[derive(Clone)]
pub struct Manifest {
    /// The object's `apiVersion` and `kind`.
    pub kind: Kind,
    json: Arc<str>,
    /// Where the object's document starts.
    pub origin: Origin,
}

impl Manifest {
    /// The object as written. An item of a typed list gets its `apiVersion` and `kind`.
    pub fn body(&self) -> Result<Value, Invalid> {
        let unreadable = |error| Invalid(format!("{}: the {} cannot be read: {error}", self.origin, self.kind.name()));
        let mut body: serde_json::Map<String, Value> = serde_json::from_str(&self.json).map_err(unreadable)?;
        body.entry("apiVersion").or_insert_with(|| self.kind.api_version().into());
        body.entry("kind").or_insert_with(|| self.kind.name().into());
        Ok(body.into())
    }

    /// Replaces the object with another of the same kind.
    pub fn set_body(&mut self, body: &Value) {
        self.json = body.to_string().into();
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The file's path as given.
    pub file: Arc<str>,
    /// The line, counted from 1.
    pub line: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The objects in some files, in the order in which they appear.
#[derive(Clone, Default)]
pub struct Manifests {
    /// The objects.
    pub objects: Vec<Manifest>,
    /// A message for each file or document that was skipped.
    pub notes: Vec<String>,
    /// The length of the objects' JSON.
    bytes: usize,
}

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
    let extension = file.path().extension().unwrap_or_default();
    file.depth() == 0 || ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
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
        let file = Arc::<str>::from(name);
        let objects_before = self.objects.len();
        let mut notes = Vec::new();
        let mut skipped = 0;
        let mut add_document = |documents::Document { line, json }: documents::Document<'_>| {
            let origin = Origin { file: Arc::clone(&file), line };
            if !self
                .add(json, None, &origin, 0)
                .map_err(|Invalid(problem)| yaml::Error { line: Some(line), problem })?
            {
                skipped += 1;
                if skipped <= MAX_NOTES {
                    notes.push(format!("skipped the document at {origin}: it is not a Kubernetes object"));
                }
            }
            Ok(())
        };
        let read = yaml::decode(bytes).and_then(|text| {
            let mut result = Ok(());
            documents::for_each(name, &text, |document| {
                if result.is_ok() {
                    result = document.and_then(&mut add_document);
                }
            });
            result
        });
        read.map_err(|error| Invalid(error.in_file(name)))?;
        if self.objects.len() == objects_before {
            notes = vec![format!("skipped {name}: it holds no Kubernetes object")];
        } else if skipped > MAX_NOTES {
            notes.push(format!("skipped {} more such documents in {name}", skipped - MAX_NOTES));
        }
        self.notes.append(&mut notes);
        Ok(())
    }

    /// Adds an object or a list of them. Returns false for a document that is neither.
    ///
    /// `list` is the list that has this item, and `depth` counts the lists around it.
    fn add(&mut self, json: &str, list: Option<&Kind>, origin: &Origin, depth: usize) -> Result<bool, Invalid> {
        if !json.starts_with('{') {
            return Ok(false);
        }
        let TopLevel { api_version, kind, has_metadata, items } = TopLevel::of(json);
        // The items of a typed list, such as a PodList, need not repeat their kind.
        let implied = list.and_then(|list| Some((list.api_version(), list.name().strip_suffix("List")?)));
        let (implied_version, implied_kind) = implied.filter(|(_, kind)| !kind.is_empty()).unzip();
        let api_version = api_version.map_or(implied_version.map(Into::into), json::unquote);
        let kind = match (api_version, kind.map_or(implied_kind.map(Into::into), json::unquote)) {
            (Some(api_version), Some(kind)) => Kind::new(&api_version, &kind)?,
            (Some(_), None) if has_metadata => return Err(Invalid("the object has no `kind`".to_owned())),
            (None, Some(_)) if has_metadata => return Err(Invalid("the object has no `apiVersion`".to_owned())),
            _ => return Ok(false),
        };
        if let Some(items) = items.filter(|_| kind.name().ends_with("List")) {
            if depth == MAX_LIST_DEPTH {
                return Err(Invalid(format!("lists are nested past the limit of {MAX_LIST_DEPTH} levels")));
            }
            for item in json::elements(items) {
                if !self.add(item, Some(&kind), origin, depth + 1)? {
                    return Err(Invalid("an item of the list is not a Kubernetes object".to_owned()));
                }
            }
            return Ok(true);
        }
        // Kustomize, kind and other tools give their own settings an apiVersion and a kind.
        if kind.group() == "kustomize.config.k8s.io" || !has_metadata && Resource::built_in(&kind).is_none() {
            return Ok(false);
        }
        self.check_room_for(json)?;
        self.bytes += json.len();
        self.objects.push(Manifest { kind, json: json.into(), origin: origin.clone() });
        Ok(true)
    }

    fn check_room_for(&self, json: &str) -> Result<(), Invalid> {
        if json.len() > MAX_OBJECT_VALUES && json::count_values(json) > MAX_OBJECT_VALUES {
            return Err(Invalid(format!("the object has more than the limit of {MAX_OBJECT_VALUES} values")));
        }
        if self.objects.len() == MAX_OBJECTS || self.bytes + json.len() > MAX_TOTAL_BYTES {
            return Err(Invalid(format!(
                "the manifests are past the limit of {MAX_OBJECTS} objects or {} GiB; pass fewer at a time",
                MAX_TOTAL_BYTES >> 30
            )));
        }
        Ok(())
    }
}

/// The members that say what a document is, as JSON. The last of two equal keys counts, as in kubectl.
#[derive(Default)]
struct TopLevel<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
    has_metadata: bool,
    items: Option<&'a str>,
}

impl<'a> TopLevel<'a> {
    fn of(json: &'a str) -> Self {
        let mut found = Self::default();
        for (key, value) in json::members(json) {
            match &*key.text() {
                "apiVersion" => found.api_version = Some(value),
                "kind" => found.kind = Some(value),
                "metadata" => found.has_metadata = true,
                "items" => found.items = Some(value),
                _ => {}
            }
        }
        found
    }
}

fn read_error(name: &str, error: &io::Error) -> Invalid {
    let advice = if error.kind() == io::ErrorKind::FileTooLarge { "; split it into several files" } else { "" };
    Invalid(format!("cannot read {name}: {error}{advice}"))
}
