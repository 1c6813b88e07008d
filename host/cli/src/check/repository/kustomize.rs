//! Recognises kustomizations, and the files that are their patches and not whole objects.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use kubehook_capabilities::FindingResult;
use kubehook_cluster::{bounded, yaml};
use serde_json::Value;

use super::not_rendered;
use crate::check::audit::Subject;
use crate::check::paths;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_BYTES: u64 = 4 << 20;
/// The keys that list files which only kustomize can use. An item is a path, or has one as its `path`.
const PART_KEYS: [&str; 7] = [
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replacements",
    "transformers",
    "generators",
    "configurations",
];
/// The keys of a kustomization that only collects objects, and changes none.
const PLAIN_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "resources", "bases"];

pub fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// The kustomizations in the folders around some files. All paths are absolute.
pub struct Kustomizations {
    /// Each kustomization, with whether the input holds all its objects as it would render them.
    is_plain: BTreeMap<PathBuf, bool>,
    /// Each patch or other part, with its kustomization.
    parts: HashMap<PathBuf, PathBuf>,
    /// The kustomizations of which the input has a file.
    claimed: BTreeSet<PathBuf>,
}

impl Kustomizations {
    pub fn around(files: &[PathBuf]) -> Self {
        let files: HashSet<_> = files.iter().map(paths::absolute).collect();
        let folders: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
        let in_folder = |folder: &Path| FILE_NAMES.map(|name| folder.join(name));
        let is_in_input =
            |path: &PathBuf| files.contains(path) || in_folder(path).iter().any(|own| files.contains(own));

        let mut found = Self { is_plain: BTreeMap::new(), parts: HashMap::new(), claimed: BTreeSet::new() };
        let mut all_resources = HashSet::new();
        for folder in folders {
            for file in in_folder(folder).into_iter().filter(|file| file.is_file()) {
                let Some(content) = read(&file) else { continue };
                let listed = |keys: &[&str]| -> Vec<PathBuf> {
                    let items = keys.iter().filter_map(|key| content.get(*key)?.as_array()).flatten();
                    let listed = items.filter_map(|item| item.as_str().or(item["path"].as_str()));
                    listed.map(|path| paths::absolute(folder.join(path))).collect()
                };
                let resources = listed(&["resources", "bases"]);
                let changes_nothing = content.keys().all(|key| PLAIN_KEYS.contains(&key.as_str()));
                found.parts.extend(listed(&PART_KEYS).into_iter().map(|part| (part, file.clone())));
                found.is_plain.insert(file, changes_nothing && resources.iter().all(is_in_input));
                all_resources.extend(resources);
            }
        }
        found.parts.retain(|part, _| !all_resources.contains(part));
        found
    }

    /// Whether only kustomize can use this file. If so, its kustomization is noted.
    pub fn claim(&mut self, file: &Path) -> bool {
        if self.is_plain.is_empty() {
            return false;
        }
        let file = paths::absolute(file);
        let own = self.is_plain.get_key_value(&file).map(|(file, _)| file).or_else(|| self.parts.get(&file));
        self.claimed.extend(own.cloned());
        own.is_some()
    }

    pub fn into_unrendered(self) -> impl Iterator<Item = Subject> {
        self.claimed.into_iter().map(move |file| {
            let (result, what) = match self.is_plain[&file] {
                true => (FindingResult::Skip, "the kustomization is not rendered, and only lists files of the input"),
                false => (FindingResult::Error, "the kustomization is not rendered, so its result is not evaluated"),
            };
            not_rendered(&paths::normalized(&file), result, what, "kubectl kustomize")
        })
    }
}

/// `None` for a broken file, and for an object of this name such as Flux's, which are both read as manifests.
fn read(file: &Path) -> Option<BTreeMap<String, Value>> {
    let bytes = bounded::read_file(file, MAX_BYTES).ok()?;
    let [content]: [BTreeMap<String, Value>; 1] = yaml::documents(&yaml::decode(&bytes).ok()?).ok()?.try_into().ok()?;
    let api_version = content.get("apiVersion").and_then(Value::as_str);
    api_version.is_none_or(|version| version.starts_with("kustomize.config.k8s.io/")).then_some(content)
}
