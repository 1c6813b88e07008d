//! Compiles a plugin, reads its manifest, and checks that against its settings.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Permissions};
use kubehook_capabilities::http::{Http, Network, Transport};
use kubehook_capabilities::{
    Instance, InstanceContext, KeyValueStore, LinkedComponent, PluginLinker, PluginLogger, PluginState, Recording,
};
use kubehook_cluster::{Resource, Writer};
use kubehook_informer::{Informers, PROGRESS_TARGET};
use kubehook_sandbox::{Limits, Module, Sandbox, Yields};
use tokio::sync::watch;
use tracing::info_span;

use super::error::LoadError;
use super::prepared::PreparedPlugin;
use crate::options::RuntimeOptions;
use crate::spec::{FetchError, Manifest, ModuleSource, PluginFiles, Settings};

/// Turns files into [`PreparedPlugin`]s.
pub struct Loader {
    sandbox: Sandbox,
    linker: PluginLinker,
    network: Arc<dyn Transport>,
    pub(crate) cluster: Arc<dyn Writer>,
    pub(crate) informers: Informers,
    pub(crate) options: RuntimeOptions,
}

impl Loader {
    /// A loader whose plugins reach `cluster`, which `informers` must read.
    pub fn new(
        sandbox: Sandbox,
        cluster: Arc<dyn Writer>,
        informers: Informers,
        options: RuntimeOptions,
    ) -> Result<Self, LoadError> {
        let linker = PluginLinker::new(&sandbox).map_err(|error| LoadError(format!("{error:#}")))?;
        Ok(Self { sandbox, linker, network: Arc::new(Network::default()), cluster, informers, options })
    }

    /// Compiles a plugin and checks all that can be checked before its `init`. The result runs only as a dry run.
    pub async fn inspect(&self, files: &PluginFiles) -> Result<PreparedPlugin, LoadError> {
        let module = self.fetch_module(files).await?;
        let logger = PluginLogger::new(Arc::clone(&files.name), None);
        let permissions = Permissions {
            grants: files.grants.as_deref().cloned().unwrap_or_default(),
            dry_run: true,
            is_paused: false,
        };
        let (_, newest) = watch::channel(Arc::new(permissions));
        self.prepare(files, &module, logger, Arc::default(), newest).await
    }

    /// The module that the files hold or name. Broken settings are the first thing to fix, so they are the error.
    pub(crate) async fn fetch_module(&self, files: &PluginFiles) -> Result<Module, FetchError> {
        files.settings.clone().map_err(FetchError::Invalid)?;
        match (files.module.clone().map_err(FetchError::Invalid)?, &self.options.registry) {
            (ModuleSource::File(module), _) => Ok(module),
            (ModuleSource::Registry(reference), Some(registry)) => registry.fetch(&files.name, &reference).await,
            (ModuleSource::Registry(reference), None) => {
                Err(FetchError::Invalid(format!("{reference}: this host has no way to a registry")))
            }
        }
    }

    /// Like [`inspect`](Self::inspect), for a version that is to run. `newest` are the newest readable permissions.
    pub(crate) async fn prepare(
        &self,
        files: &PluginFiles,
        module: &Module,
        logger: PluginLogger,
        plugin_state: Arc<PluginState>,
        newest: watch::Receiver<Arc<Permissions>>,
    ) -> Result<PreparedPlugin, LoadError> {
        let settings = files.settings.clone().map_err(LoadError)?;
        let _compiling = info_span!(target: PROGRESS_TARGET, "compiling", what = &*files.name);
        let compiled = self.sandbox.compile(module).await.map_err(|error| in_module(files, error))?;
        let component = self.linker.link(compiled).map_err(|error| in_module(files, error))?;

        let mut context = self.context(&settings, &files.settings_path, logger, plugin_state, newest)?;
        let manifest = read_manifest(&component, context.clone()).await.map_err(|problem| in_module(files, problem))?;
        context.is_policy = manifest.policy.unwrap_or_else(|| component.imports("events", "[method]event.report"));
        context.authorizer.shard =
            self.options.shard.filter(|shard| shard.has_siblings() && settings.is_namespace_local(&manifest));

        let subscriptions = settings.subscriptions(&manifest).map_err(|error| match error.line {
            Some(_) => LoadError(error.in_file(files.settings_path.display())),
            None => in_module(files, format!("in its manifest: {error}")),
        })?;
        for spec in &subscriptions {
            Resource::built_in(&spec.kind).map_or(Ok(()), |resource| spec.check_scope(&resource)).map_err(LoadError)?;
        }
        let has_finalizer = subscriptions.iter().any(|spec| spec.finalizer);
        let needs_hooks = has_finalizer || !settings.config_maps.is_empty() || settings.inbound.is_some();
        if needs_hooks && !component.has_hooks() {
            let problem =
                "`inbound`, `configMaps` and `finalizer` need it to export kubehook:plugin/hooks, and it does not";
            return Err(in_module(files, problem));
        }
        context.subscriptions = subscriptions.as_slice().into();
        let prepared = PreparedPlugin {
            manifest,
            settings,
            subscriptions,
            digest: module.digest().to_owned(),
            component,
            context,
            host_paths: self.options.host_paths.clone(),
        };
        prepared.check_admission(files).map(|()| prepared)
    }

    /// The context of an instance, as far as the settings decide it.
    fn context(
        &self,
        settings: &Settings,
        settings_path: &Path,
        logger: PluginLogger,
        plugin_state: Arc<PluginState>,
        newest: watch::Receiver<Arc<Permissions>>,
    ) -> Result<InstanceContext, LoadError> {
        let own = Permissions {
            grants: settings.allow.clone(),
            dry_run: settings.dry_run || self.options.dry_run,
            is_paused: false,
        };
        let authorizer = Authorizer {
            own: Arc::new(own),
            newest,
            namespace: self.options.namespace.clone(),
            shard: None,
            settings_path: settings_path.to_owned(),
            host_secrets: self.options.host_secrets(),
            delivered: self.options.delivered.clone(),
        };
        let writer = match &settings.service_account {
            Some(account) => self.cluster.impersonating(&account.user()),
            None => Arc::clone(&self.cluster),
        };
        let transport = self.options.leadership.fence_http(self.transport(settings, settings_path)?);
        let is_recorded = settings.limits.records > 0 && self.options.once.is_none();
        Ok(InstanceContext {
            logger,
            is_policy: false,
            is_for_admission: false,
            recording: if is_recorded { Recording::On } else { Recording::Off },
            subscriptions: Arc::default(),
            limits: Limits { memory: settings.limits.memory, timeout: settings.limits.timeout },
            writes_per_second: settings.limits.writes,
            state: KeyValueStore::default(),
            plugin_state,
            authorizer,
            informers: self.informers.clone(),
            writer,
            http: Http::new(transport, settings.http.timeout).with_policy_reads(self.options.sends_policy_reads),
        })
    }

    fn transport(&self, settings: &Settings, settings_path: &Path) -> Result<Arc<dyn Transport>, LoadError> {
        match (&self.options.transport, &settings.http.ca) {
            (Some(transport), _) => Ok(Arc::clone(transport)),
            (None, None) => Ok(Arc::clone(&self.network)),
            (None, Some(file)) => {
                let file = settings_path.parent().unwrap_or(Path::new("")).join(file);
                Ok(Arc::new(Network::trusting(&file).map_err(LoadError)?))
            }
        }
    }
}

async fn read_manifest(component: &LinkedComponent, mut context: InstanceContext) -> Result<Manifest, String> {
    // The plugin gets no permissions until its needs have been compared with its grants.
    context.authorizer.own = Arc::default();
    let mut instance = Instance::new(component, context, Yields::default())
        .await
        .map_err(|failure| format!("it cannot start: {failure}"))?;
    let json = instance.manifest().await.map_err(|failure| failure.to_string());
    json.and_then(|json| Manifest::parse(&json)).map_err(|problem| format!("its manifest cannot be read: {problem}"))
}

fn in_module(files: &PluginFiles, problem: impl Display) -> LoadError {
    LoadError(format!("{}: {problem}", files.module_path.display()))
}
