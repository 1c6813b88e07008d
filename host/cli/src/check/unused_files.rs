//! Finds the files beside the plugins that were meant to take part in a check, and would not.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use kubehook_cluster::manifests::Manifests;
use kubehook_cluster::{Kind, bounded, yaml};
use kubehook_runtime::PluginFiles;
use serde::de::IgnoredAny;

/// No settings file or policy is larger.
const MAX_INSPECTED_BYTES: u64 = 4 << 20;
const SETTINGS_KEYS: [&str; 8] =
    ["admission", "allow", "config", "configFrom", "dryRun", "overrides", "subscriptions", "waivers"];
const POLICY_ENGINES: [(&str, &str); 3] =
    [("kyverno.io", "Kyverno"), ("gatekeeper.sh", "Gatekeeper"), ("policies.kubewarden.io", "Kubewarden")];

/// Fails if the check would run without a policy, or without settings, that the user has put in `path`.
pub fn refuse(path: &Path, plugins: &[PluginFiles]) -> Result<()> {
    let is_folder = path.is_dir();
    let folder = if is_folder { path } else { path.parent().unwrap_or(path) };
    let listing = Path::new(".").join(folder).read_dir();
    let mut problems = Vec::new();
    for entry in listing.with_context(|| format!("cannot read plugins from {}", folder.display()))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let file = folder.join(&name);
        let is_used = plugins.iter().any(|plugin| plugin.settings_path == file || plugin.module_path == file);
        if is_used || name.starts_with('.') || !file.is_file() {
            continue;
        }
        let problem = misnamed_settings(&name, plugins).or_else(|| is_folder.then(|| unused_policy(&file)).flatten());
        problems.extend(problem.map(|problem| format!("{} would not be used: {problem}", file.display())));
    }
    problems.sort();
    if !problems.is_empty() {
        bail!("{}", problems.join("\n"));
    }
    Ok(())
}

/// A name such as `NAME.ymal` or `NAME.yaml.txt`, beside a module that has no settings.
fn misnamed_settings(name: &str, plugins: &[PluginFiles]) -> Option<String> {
    let is_near_yaml = |ending: &str| {
        let extension = ending.split('.').next().unwrap_or_default().to_lowercase();
        ["json", "toml", "wasm.yaml", "wasm.yml"].contains(&ending)
            || strsim::damerau_levenshtein(&extension, "yaml") <= 1
    };
    let plugin = plugins.iter().filter(|plugin| !plugin.settings_path.exists()).find(|plugin| {
        name.strip_prefix(&*plugin.name).and_then(|rest| rest.strip_prefix('.')).is_some_and(is_near_yaml)
    })?;
    Some(format!("the settings of {0} are read from {0}.yaml; rename or remove it", plugin.name))
}

fn unused_policy(file: &Path) -> Option<String> {
    let of_engine = |engine: &str| format!("it is a {engine} policy, which kubehook does not run; move it elsewhere");
    let name = file.file_stem()?.to_str()?;
    match file.extension()?.to_str()?.to_lowercase().as_str() {
        "rego" => return Some(of_engine("Rego")),
        "yaml" | "yml" | "json" if !name.ends_with(".test") => {}
        _ => return None,
    }
    let bytes = bounded::read_file(file, MAX_INSPECTED_BYTES).ok()?;
    let text = yaml::decode(&bytes).ok()?;
    let mut manifests = Manifests::default();
    manifests.add_text(&file.to_string_lossy(), &text).ok()?;
    if manifests.objects.iter().any(|object| object.kind.name() == "ValidatingAdmissionPolicy") {
        let way_out = "put it among the manifests, where the cel plugin finds it";
        return Some(format!("it is a ValidatingAdmissionPolicy; {way_out}"));
    }
    if let Some(engine) = manifests.objects.iter().find_map(|object| policy_engine(&object.kind)) {
        return Some(of_engine(engine));
    }
    let documents = yaml::documents::<BTreeMap<String, IgnoredAny>>(&text).ok()?;
    let is_settings = |keys: &BTreeMap<String, IgnoredAny>| {
        !keys.contains_key("kind") && (keys.is_empty() || SETTINGS_KEYS.iter().any(|key| keys.contains_key(*key)))
    };
    documents.iter().any(is_settings).then(|| {
        format!("it holds settings with no `module`, and {name}.wasm is not beside it; add that, or rename the file")
    })
}

fn policy_engine(kind: &Kind) -> Option<&'static str> {
    if kind.group() == "admissionregistration.k8s.io" && kind.name() == "MutatingAdmissionPolicy" {
        return Some("mutating admission");
    }
    POLICY_ENGINES.iter().find(|(group, _)| kind.group().ends_with(group)).map(|(_, engine)| *engine)
}
