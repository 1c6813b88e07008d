//! The part of a load that needs no cluster: compile, read the manifest, and check it against the settings.

use std::sync::Arc;

use kubehook_capabilities::grants::Grants;
use kubehook_capabilities::{Code, Effects, Failure, Finished, Instance, PluginLinker, State, Surroundings};
use kubehook_cluster::{Clock, Resource, Source};
use kubehook_sandbox::Sandbox;

use super::route;
use crate::{Manifest, PluginFiles, Settings, SubscriptionSpec};

/// Why a plugin does not load: the cause, and on further lines the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

impl LoadError {
    pub(crate) fn in_init(failure: &Failure) -> Self {
        Self(format!("its init failed: {failure}"))
    }
}

/// Turns files into [`Blueprint`]s.
pub struct Loader {
    sandbox: Sandbox,
    linker: PluginLinker,
    source: Arc<dyn Source>,
    clock: Clock,
}

/// One version of a plugin, compiled and checked.
#[non_exhaustive]
pub struct Blueprint {
    /// What the module says of itself.
    pub manifest: Manifest,
    /// What the operator says of it.
    pub settings: Arc<Settings>,
    /// The subscriptions that follow from both.
    pub subscriptions: Vec<SubscriptionSpec>,
    /// The digest of its module.
    pub digest: String,
    code: Code,
    surroundings: Surroundings,
}

impl Loader {
    /// A loader whose plugins read from `source`, and see the time of `clock`.
    pub fn new(sandbox: Sandbox, source: Arc<dyn Source>, clock: Clock) -> Result<Self, LoadError> {
        let linker = PluginLinker::new(&sandbox).map_err(|error| LoadError(format!("{error:#}")))?;
        Ok(Self { sandbox, linker, source, clock })
    }

    /// Compiles a plugin and checks all that can be checked before its `init`.
    pub async fn examine(&self, files: &PluginFiles) -> Result<Blueprint, LoadError> {
        let settings = files.settings.clone().map_err(LoadError)?;
        let module = files.module.clone().map_err(LoadError)?;
        let in_module =
            |problem: &dyn std::fmt::Display| LoadError(format!("{}: {problem}", files.module_path.display()));
        let compiled = self.sandbox.compile(&module).await.map_err(|error| in_module(&error))?;
        let code = self.linker.link(compiled).map_err(|error| in_module(&error))?;

        let surroundings = Surroundings {
            plugin: Arc::clone(&files.name),
            limits: kubehook_sandbox::Limits { memory: settings.limits.memory, timeout: settings.limits.timeout },
            state: State::default(),
            source: Arc::clone(&self.source),
            clock: self.clock.clone(),
        };
        let instance = Instance::new(&code, surroundings.clone()).await;
        let manifest = instance.map_err(|failure| in_module(&format!("it cannot start: {failure}")))?.manifest().await;
        let manifest = manifest.map_err(|failure| failure.to_string()).and_then(|json| Manifest::parse(&json));
        let manifest = manifest.map_err(|problem| in_module(&format!("its manifest cannot be read: {problem}")))?;

        let subscriptions = settings.subscriptions(&manifest).map_err(|error| match error.line {
            Some(_) => LoadError(error.in_file(files.settings_path.display())),
            None => in_module(&format!("in its manifest: {error}")),
        })?;
        for spec in &subscriptions {
            Resource::built_in(&spec.kind).map_or(Ok(()), |resource| route::check_scope(spec, &resource))?;
        }
        Ok(Blueprint { manifest, settings, subscriptions, digest: module.digest().to_owned(), code, surroundings })
    }
}

impl Blueprint {
    /// The permissions that it needs: those in its manifest, and those for its subscriptions.
    pub fn needs(&self) -> Grants {
        let mut needs = self.manifest.needs.clone();
        for spec in &self.subscriptions {
            needs.extend(Grants::to_subscribe(&spec.kind, &spec.namespaces));
        }
        needs
    }

    /// Fails unless the settings allow all that it [`needs`](Self::needs).
    pub fn check_grants(&self, files: &PluginFiles) -> Result<(), LoadError> {
        let unmet = self.settings.allow.unmet(&self.needs());
        if unmet.is_empty() {
            return Ok(());
        }
        let (path, yaml) = (files.settings_path.display(), unmet.to_yaml());
        Err(LoadError(format!("it needs more than it is granted\nto allow it, add this to {path}:\n{yaml}")))
    }

    /// Runs `init` on an instance that is then thrown away. Asking to be retried is no error.
    pub async fn try_init(&self) -> Result<(), LoadError> {
        match self.start(State::default()).await.0 {
            Ok(_) | Err(Failure::Retry(_)) => Ok(()),
            Err(failure) => Err(LoadError::in_init(&failure)),
        }
    }

    /// A new instance, and the effects of its `init`.
    pub(crate) async fn start(&self, state: State) -> (Result<Instance, Failure>, Effects) {
        match Instance::new(&self.code, Surroundings { state, ..self.surroundings.clone() }).await {
            Ok(mut instance) => {
                let Finished { result, effects } = instance.init(&self.settings.config_json()).await;
                (result.map(|()| instance), effects)
            }
            Err(failure) => (Err(failure), Effects::default()),
        }
    }

    /// The module's own name and version, and the start of its digest.
    pub fn label(&self) -> String {
        let version = self.manifest.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version} ({:.19})", self.manifest.name, self.digest)
    }
}
