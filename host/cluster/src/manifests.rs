//! Reading objects from YAML and JSON files, as `kubectl apply -R -f` does.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use serde_saphyr::Spanned;
use walkdir::WalkDir;

use crate::{Invalid, Kind, Resource, yaml};

/// One object from a file.
#[derive(Clone)]
pub struct Manifest {
    /// The object's `apiVersion` and `kind`.
    pub kind: Kind,
    /// The object as written.
    pub body: Map<String, Value>,
    /// Where the object's document starts.
    pub origin: Origin,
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
                let bytes = std::fs::read(file).map_err(|error| unreadable(file, &error))?;
                self.read_bytes(&file.to_string_lossy(), &bytes)?;
            } else {
                self.notes.push(format!("skipped {}: it is not a .yaml, .yml or .json file", file.display()));
            }
        }
        Ok(())
    }

    /// Adds the objects in the content of a file called `name`.
    pub fn read_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<(), Invalid> {
        let documents = yaml::decode(bytes).and_then(|text| documents(name, &text));
        let documents = documents.map_err(|error| Invalid(error.in_file(name)))?;
        let file = Arc::<str>::from(name);
        let objects_before = self.objects.len();
        let mut others = Vec::new();
        for (line, document) in documents {
            let origin = Origin { file: Arc::clone(&file), line };
            if !self.add(document, &origin).map_err(|problem| Invalid(format!("{origin}: {problem}")))? {
                others.push(format!("skipped the document at {origin}: it is not a Kubernetes object"));
            }
        }
        if self.objects.len() == objects_before {
            others = vec![format!("skipped {name}: it holds no Kubernetes object")];
        }
        self.notes.append(&mut others);
        Ok(())
    }

    /// Adds an object or a list of them. Returns false for a document that is neither.
    fn add(&mut self, document: Value, origin: &Origin) -> Result<bool, Invalid> {
        let Value::Object(mut body) = document else { return Ok(false) };
        let text = |key: &str| body.get(key).and_then(Value::as_str);
        let has_metadata = body.contains_key("metadata");
        let kind = match (text("apiVersion"), text("kind")) {
            (Some(api_version), Some(kind)) => Kind::new(api_version, kind)?,
            (Some(_), None) if has_metadata => return Err(Invalid("the object has no `kind`".to_owned())),
            (None, Some(_)) if has_metadata => return Err(Invalid("the object has no `apiVersion`".to_owned())),
            _ => return Ok(false),
        };
        if let Some(item_kind) = kind.name().strip_suffix("List")
            && let Some(items) = body.remove("items")
        {
            for mut item in if let Value::Array(items) = items { items } else { Vec::new() } {
                // The items of a typed list, such as a PodList, need not repeat their kind.
                if let Some(item) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                    item.entry("apiVersion").or_insert_with(|| kind.api_version().into());
                    item.entry("kind").or_insert_with(|| item_kind.into());
                }
                if !self.add(item, origin)? {
                    return Err(Invalid("an item of the list is not a Kubernetes object".to_owned()));
                }
            }
            return Ok(true);
        }
        // Kustomize, kind and other tools give their own settings an apiVersion and a kind.
        if kind.group() == "kustomize.config.k8s.io" || !has_metadata && Resource::built_in(&kind).is_none() {
            return Ok(false);
        }
        self.objects.push(Manifest { kind, body, origin: origin.clone() });
        Ok(true)
    }
}

/// Each document, with its first line. JSON values may follow each other with no `---` between them.
fn documents(name: &str, text: &str) -> Result<Vec<(u64, Value)>, yaml::Error> {
    match json_documents(text) {
        Ok(documents) => Ok(documents),
        // As YAML, broken JSON often reads as some other document, which would only be skipped.
        Err(error) if name.ends_with(".json") => {
            Err(yaml::Error { line: Some(error.line() as u64), problem: error.to_string() })
        }
        Err(_) => {
            let documents = yaml::manifest_documents::<Spanned<Value>>(text)?;
            Ok(documents.into_iter().map(|document| (document.referenced.line(), document.value)).collect())
        }
    }
}

fn json_documents(text: &str) -> serde_json::Result<Vec<(u64, Value)>> {
    let newlines = |text: &str| text.matches('\n').count() as u64;
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut start = 0;
    while let Some(value) = values.next().transpose()? {
        let span = &text[start..values.byte_offset()];
        documents.push((line + newlines(&span[..span.len() - span.trim_start().len()]), value));
        line += newlines(span);
        start = values.byte_offset();
    }
    Ok(documents)
}
