//! Reading objects from YAML and JSON files, as `kubectl apply -R -f` does.
//!
//! Objects are kept as JSON text. A tree takes ten to a hundred times as much memory, so only one is built at a time.

pub mod documents;
mod files;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::documents::field_lines;
pub use self::files::{MAX_FILE_BYTES, has_manifest_extension, is_read, walk};
use crate::{Invalid, Kind, Pointer, Resource, json, yaml};

/// The most objects in all files together.
const MAX_OBJECTS: usize = 1_000_000;
/// The most JSON in all files' objects together.
const MAX_TOTAL_BYTES: usize = 1 << 30;
/// The most values in one object. An object that an API server stores has far fewer.
const MAX_OBJECT_VALUES: usize = 500_000;
/// The most lists around one object.
const MAX_LIST_DEPTH: usize = 16;

/// One object from a file.
#[derive(Clone)]
pub struct Manifest {
    /// The object's `apiVersion` and `kind`.
    pub kind: Kind,
    json: Arc<str>,
    /// Where the object's document starts.
    pub origin: Origin,
    /// Where the object is in its document. Only an item of a list has any steps.
    pub pointer: Pointer,
}

impl Manifest {
    /// A manifest that was made, and not read from `origin`.
    pub fn new(kind: Kind, body: &Value, origin: Origin) -> Self {
        Self { kind, json: body.to_string().into(), origin, pointer: Pointer::from_steps([]) }
    }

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
    /// Whether an object was left out for being past a limit.
    is_full: bool,
}

/// What a file holds besides objects.
#[derive(Default)]
pub struct Leftovers {
    /// The line of each document that is not a Kubernetes object.
    pub other_documents: Vec<u64>,
    /// Why each broken document cannot be read.
    pub errors: Vec<yaml::Error>,
}

impl Manifests {
    /// Adds the objects in the text of a file called `name`, and goes on after a document that cannot be read.
    ///
    /// This fails only if all objects together are past a limit.
    pub fn add_text(&mut self, name: &str, text: &str) -> Result<Leftovers, Invalid> {
        let file = Arc::<str>::from(name);
        let mut leftovers = Leftovers::default();
        documents::for_each(name, text, |document| match document {
            Ok(_) if self.is_full => {}
            Ok(documents::Document { line, json }) => {
                match self.add_document(json, &Origin { file: Arc::clone(&file), line }) {
                    Ok(true) => {}
                    Ok(false) => leftovers.other_documents.push(line),
                    Err(Invalid(problem)) => leftovers.errors.push(yaml::Error { line: Some(line), problem }),
                }
            }
            Err(error) => leftovers.errors.push(error),
        });
        if self.is_full {
            return Err(Invalid(format!(
                "{name}: the manifests are past the limit of {MAX_OBJECTS} objects or {} GiB; pass fewer at a time",
                MAX_TOTAL_BYTES >> 30
            )));
        }
        Ok(leftovers)
    }

    /// Adds an object, a list, or an array of them. Returns false for any other document.
    fn add_document(&mut self, json: &str, origin: &Origin) -> Result<bool, Invalid> {
        if !json.starts_with('[') {
            return self.add(json, None, origin, &[]);
        }
        let is_object = |element: &str| {
            let found = TopLevel::of(element);
            found.has_metadata && found.kind.is_some() && found.api_version.is_some()
        };
        if !json::elements(json).any(is_object) {
            return Ok(false);
        }
        self.add_items(json, None, origin, &[]).map(|()| true)
    }

    /// Adds every item that can be read, and returns the first problem. `steps` lead from the document to `items`.
    fn add_items(&mut self, items: &str, list: Option<&Kind>, origin: &Origin, steps: &[&str]) -> Result<(), Invalid> {
        if steps.len() > 2 * MAX_LIST_DEPTH {
            return Err(Invalid(format!("lists are nested past the limit of {MAX_LIST_DEPTH} levels")));
        }
        let mut result = Ok(());
        for (index, item) in json::elements(items).enumerate() {
            let added = match self.add(item, list, origin, &[steps, &[&index.to_string()]].concat()) {
                Ok(false) => Err(Invalid("an item of the list is not a Kubernetes object".to_owned())),
                other => other.map(drop),
            };
            result = result.and(added);
        }
        result
    }

    /// Adds an object or a list of them. Returns false for a document that is neither.
    ///
    /// `list` is the list that has this item, and `steps` lead to it from the document.
    fn add(&mut self, json: &str, list: Option<&Kind>, origin: &Origin, steps: &[&str]) -> Result<bool, Invalid> {
        let TopLevel { api_version, kind, has_metadata, items } = TopLevel::of(json);
        // The items of a typed list, such as a PodList, need not repeat their kind.
        let implied = list.map(|list| (list.api_version(), list.name().strip_suffix("List").unwrap_or(list.name())));
        let (implied_version, implied_kind) = implied.filter(|(_, kind)| !kind.is_empty()).unzip();
        let api_version = api_version.map_or(implied_version.map(Into::into), json::unquote);
        let kind = match (api_version, kind.map_or(implied_kind.map(Into::into), json::unquote)) {
            (Some(api_version), Some(kind)) => Kind::new(&api_version, &kind)?,
            (Some(_), None) if has_metadata => return Err(Invalid("the object has no `kind`".to_owned())),
            (None, Some(_)) if has_metadata => return Err(Invalid("the object has no `apiVersion`".to_owned())),
            _ => return Ok(false),
        };
        // Kustomize, kind and other tools give their own settings an apiVersion and a kind.
        let is_tool_setting =
            kind.group() == "kustomize.config.k8s.io" || !has_metadata && Resource::built_in(&kind).is_none();
        // kubectl takes any object with `items` for a list, and sends the items in its place.
        let is_list = |items: &&str| kind.name().ends_with("List") || items.starts_with('[') && !is_tool_setting;
        if let Some(items) = items.filter(is_list) {
            return self.add_items(items, Some(&kind), origin, &[steps, &["items"]].concat()).map(|()| true);
        }
        if is_tool_setting {
            return Ok(false);
        }
        if json.len() > MAX_OBJECT_VALUES && json::count_values(json) > MAX_OBJECT_VALUES {
            return Err(Invalid(format!("the object has more than the limit of {MAX_OBJECT_VALUES} values")));
        }
        self.bytes += json.len();
        self.is_full |= self.objects.len() == MAX_OBJECTS || self.bytes > MAX_TOTAL_BYTES;
        if !self.is_full {
            let pointer = Pointer::from_steps(steps.iter().copied());
            self.objects.push(Manifest { kind, json: json.into(), origin: origin.clone(), pointer });
        }
        Ok(true)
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
        if !json.starts_with('{') {
            return found;
        }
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
