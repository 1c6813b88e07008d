//! Finds the resource of each manifest's kind, or says why no cluster would serve it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::admission::ManifestProblem;
use super::catalog::Catalog;
use crate::manifests::Manifest;
use crate::schema::Schema;
use crate::{Invalid, Kind, Resource, nearest};

pub const UNKNOWN_KIND: &str = "unknown-kind";
/// The most kinds that neither Kubernetes nor a CustomResourceDefinition defines. Each is compared with all others.
const MAX_UNKNOWN_KINDS: usize = 1000;
/// The most typing mistakes in the name of a group that is taken for a built-in one.
const MAX_GROUP_TYPOS: usize = 2;

#[derive(Clone)]
pub struct Target {
    pub resource: Arc<Resource>,
    pub schema: Option<Schema>,
}

pub type Resolution = Result<Target, ManifestProblem>;

pub struct Resolver<'a> {
    catalog: &'a mut Catalog,
    /// Whether a kind that no cluster would serve is guessed too, unless it is another version of a known kind.
    is_lenient: bool,
    resolved: BTreeMap<Kind, Resolution>,
    unknown_kinds: usize,
    /// A message for each kind that was guessed.
    pub notes: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a mut Catalog, is_lenient: bool) -> Self {
        Self { catalog, is_lenient, resolved: BTreeMap::new(), unknown_kinds: 0, notes: Vec::new() }
    }

    /// Definitions are read first, so that their order among the manifests does not matter.
    pub fn resolve_all(&mut self, manifests: &[Manifest]) -> Vec<Resolution> {
        let mut broken_definitions = BTreeMap::new();
        for (index, manifest) in manifests.iter().enumerate().filter(|(_, manifest)| manifest.kind.is_definition()) {
            if let Err(error) = manifest.body().and_then(|body| self.catalog.register_crd(&manifest.kind, &body)) {
                broken_definitions.insert(index, ManifestProblem::invalid(error));
            }
        }
        let resolve = |(index, manifest)| {
            let target = self.resolve(manifest)?;
            broken_definitions.remove(&index).map_or(Ok(target), Err)
        };
        manifests.iter().enumerate().map(resolve).collect()
    }

    fn resolve(&mut self, manifest: &Manifest) -> Resolution {
        let kind = &manifest.kind;
        if let Some(resolution) = self.resolved.get(kind) {
            return resolution.clone();
        }
        let resource = self.catalog.get(kind).map_or_else(|| self.guess(manifest), Ok);
        let resolution = resource.map(|resource| Target { resource, schema: self.catalog.schema(kind) });
        self.resolved.insert(kind.clone(), resolution.clone());
        resolution
    }

    fn guess(&mut self, Manifest { kind, origin, .. }: &Manifest) -> Result<Arc<Resource>, ManifestProblem> {
        self.unknown_kinds += 1;
        if self.unknown_kinds > MAX_UNKNOWN_KINDS {
            return Err(ManifestProblem::invalid(Invalid(format!(
                "more than the limit of {MAX_UNKNOWN_KINDS} kinds are unknown; add their CustomResourceDefinitions"
            ))));
        }
        let is_other_version = self.catalog.defined().any(|known| known.same_objects(kind));
        let cause = match built_in_mistake(kind).or_else(|| custom_mistake(self.catalog, kind)) {
            Some(message) if is_other_version || !self.is_lenient => {
                return Err(ManifestProblem { rule: UNKNOWN_KIND, field: None, message });
            }
            Some(message) => message,
            None => self.catalog.unknown(kind).message,
        };
        let resource = self.catalog.guess(kind);
        self.notes.push(format!("{origin}: reading {kind} as the resource {}, though {cause}", resource.plural));
        Ok(resource)
    }
}

/// Why Kubernetes does not serve a kind that is meant to be built in.
fn built_in_mistake(kind: &Kind) -> Option<String> {
    let known: Vec<_> = Resource::all_built_in().map(|resource| resource.kind).collect();
    let is_built_in_group = kind.group() == "extensions" || known.iter().any(|known| known.group() == kind.group());
    let is_meant = |known: &&Kind| is_built_in_group || resembles(kind.group(), known.group());
    let namesakes = known.iter().filter(|known| known.name() == kind.name()).filter(is_meant);
    let unserved = format!("Kubernetes does not serve {kind}");
    if let Some(replacement) = namesakes.max_by_key(|known| known.group() == kind.group()) {
        return Some(format!("{unserved}; use {}", replacement.api_version()));
    }
    if !is_built_in_group {
        return None;
    }
    if kind.name() == "PodSecurityPolicy" {
        return Some(format!("{unserved}; Pod Security Admission replaces it"));
    }
    let in_group = known.iter().filter(|known| known.group() == kind.group());
    Some(format!("{unserved}{}", suggestion(kind, in_group).or_else(|| suggestion(kind, &known)).unwrap_or_default()))
}

/// Whether `group` is likely a misspelling of a built-in group. A custom group has a dot.
fn resembles(group: &str, built_in: &str) -> bool {
    let same_start = group.split('.').next() == built_in.split('.').next();
    let is_shortened_or_extended = same_start && (group.ends_with(".k8s.io") || built_in.starts_with(group));
    let has_typos = !group.ends_with(".x-k8s.io") && strsim::damerau_levenshtein(group, built_in) <= MAX_GROUP_TYPOS;
    !group.contains('.') || built_in.contains('.') && has_typos || is_shortened_or_extended
}

/// Why a kind is not served, if a CustomResourceDefinition has its group.
fn custom_mistake(catalog: &Catalog, kind: &Kind) -> Option<String> {
    if !catalog.defines_group(kind.group()) {
        return None;
    }
    let in_group: Vec<_> = catalog.defined().filter(|known| known.group() == kind.group()).collect();
    let versions: Vec<_> =
        in_group.iter().filter(|known| known.name() == kind.name()).map(|known| known.api_version()).collect();
    if !versions.is_empty() {
        return Some(format!("its CustomResourceDefinition does not serve {kind}; use {}", versions.join(" or ")));
    }
    let hint = suggestion(kind, in_group).unwrap_or_else(|| "; add one".to_owned());
    Some(format!("no CustomResourceDefinition of the group {} serves {}{hint}", kind.group(), kind.name()))
}

fn suggestion<'a>(kind: &Kind, known: impl IntoIterator<Item = &'a Kind>) -> Option<String> {
    let by_name: BTreeMap<_, _> = known.into_iter().map(|known| (known.name(), known)).collect();
    let likely = by_name.get(nearest(kind.name(), by_name.keys().copied())?)?;
    Some(format!("; did you mean {likely}?"))
}
