//! One test, with everything that it inherits and reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kubehook_cluster::{Resource, yaml};

use super::check::{check_steps, error_at};
use super::plugin::{Plugin, PluginVersion};
use super::sources::{Sources, folder_of};
use crate::format::{Body, Files, Located, Objects, RawSettings, Step, Test, TestFile};

pub struct TestPlan {
    pub file: PathBuf,
    pub line: u64,
    pub name: String,
    pub plugin: String,
    pub first_version: PluginVersion,
    /// The version that each `configure` leads to, in order.
    pub later_versions: Vec<PluginVersion>,
    /// The kinds that the cluster serves without a definition.
    pub kinds: Vec<Resource>,
    pub objects: Objects,
    pub env: BTreeMap<String, String>,
    pub files: Files,
    pub date: Option<SystemTime>,
    pub steps: Vec<Located<Step<RawSettings>>>,
    /// Why the test cannot run on a real cluster.
    pub memory_only: Option<String>,
}

impl TestPlan {
    pub fn all_in(
        path: &Path,
        mut file: TestFile<RawSettings>,
        plugin: &Plugin,
        sources: &mut Sources,
    ) -> Result<Vec<Self>, yaml::Error> {
        read_objects(&mut file.objects, path, sources).map_err(error_at(0))?;
        let mut plans = Vec::<Self>::new();
        for test in std::mem::take(&mut file.tests) {
            if let Some(duplicate) = plans.iter().find(|plan| plan.name == test.value.name) {
                return Err(error_at(test.line)(format!("the test on line {} has the same name", duplicate.line)));
            }
            check_steps(&test)?;
            plans.push(Self::of(path, &file, test, plugin, sources)?);
        }
        if plans.is_empty() { Err(error_at(0)("it has no tests".to_owned())) } else { Ok(plans) }
    }

    fn of(
        path: &Path,
        file: &TestFile<RawSettings>,
        Located { line, value: mut test }: Located<Test<RawSettings>>,
        plugin: &Plugin,
        sources: &mut Sources,
    ) -> Result<Self, yaml::Error> {
        let mut settings = plugin.settings.clone();
        settings.extend(file.settings.clone().into_iter().chain(test.settings).flatten());
        let first_version = plugin.first_version(&mut settings, sources).map_err(error_at(0))?;
        read_objects(&mut test.objects, path, sources).map_err(error_at(line))?;
        let mut later_versions = Vec::new();
        for Located { line, value: step } in &mut test.steps {
            match step {
                Step::Apply(objects) => read_objects(objects, path, sources).map_err(error_at(*line))?,
                Step::Configure(changes) => {
                    settings.extend(changes.clone());
                    later_versions.push(plugin.version(&settings, sources).map_err(error_at(*line))?);
                }
                _ => {}
            }
        }
        let kinds = file.kinds.iter().map(|kind| kind.value.resource().map_err(error_at(kind.line)));
        let mut plan = Self {
            kinds: kinds.collect::<Result<_, _>>()?,
            file: path.to_owned(),
            line,
            name: test.name,
            plugin: plugin.name.clone(),
            first_version,
            later_versions,
            objects: Objects::List(vec![file.objects.clone(), test.objects]),
            env: file.env.clone().into_iter().chain(test.env).collect(),
            files: test.files,
            date: test.date.map(|date| date.0),
            steps: test.steps,
            memory_only: None,
        };
        plan.memory_only = test.memory_only.or_else(|| plan.needs_memory().map(str::to_owned));
        Ok(plan)
    }

    pub fn versions(&self) -> impl Iterator<Item = &PluginVersion> {
        std::iter::once(&self.first_version).chain(&self.later_versions)
    }

    /// Whether the test makes its own calls, and so starts no host.
    pub fn has_calls(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.value, Step::Call(_)))
    }

    fn needs_memory(&self) -> Option<&'static str> {
        let steps = || self.steps.iter().map(|step| &step.value);
        let applied = steps().filter_map(|step| if let Step::Apply(objects) = step { Some(objects) } else { None });
        let submitted =
            steps().filter_map(|step| if let Step::Submit(submit) = step { submit.applied() } else { None });
        let mut bodies = applied.chain([&self.objects]).flat_map(Objects::bodies).chain(submitted);
        (steps().find_map(Step::needs_memory))
            .or((!self.kinds.is_empty()).then_some("it has kinds with no definition"))
            .or(self.date.map(|_| "it sets the date"))
            .or_else(|| bodies.any(is_cluster_wide).then_some("it has objects outside namespaces"))
    }
}

/// Whether the object could affect the rest of a real cluster. A Namespace cannot, since it gets a prefix. Nor can the
/// CRD of a namespaced kind.
fn is_cluster_wide(body: &Body) -> bool {
    if body.kind.is_definition() {
        return body.json["spec"]["scope"] != "Namespaced";
    }
    !body.kind.is_namespace() && Resource::built_in(&body.kind).is_some_and(|resource| !resource.namespaced)
}

fn read_objects(objects: &mut Objects, test_file: &Path, sources: &mut Sources) -> Result<(), String> {
    objects.inline(&mut |path| sources.read_objects(&folder_of(test_file).join(path)))
}
