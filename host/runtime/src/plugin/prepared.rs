//! The part of a load that needs no cluster: compile, read the manifest, and check it against the settings.

use std::path::Path;
use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Grants, Kinds, Permissions, Rule, Verb};
use kubehook_capabilities::http::{Http, Network, Transport};
use kubehook_capabilities::{
    CallResult, Effects, Failure, Instance, InstanceContext, KeyValueStore, LinkedComponent, PluginLinker,
    PluginLogger, PluginState,
};
use kubehook_cluster::{Kind, Resource, Shard, Writer};
use kubehook_informer::{Informers, PROGRESS_TARGET};
use kubehook_sandbox::{Module, Sandbox};
use tokio::sync::watch;
use tracing::info_span;

use super::feeds::Inputs;
use crate::{FetchError, Manifest, ModuleSource, PluginFiles, RuntimeOptions, Settings, SubscriptionSpec};

/// Why a plugin does not load: the cause, and on further lines the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

impl LoadError {
    pub(crate) fn in_init(failure: &Failure) -> Self {
        Self(format!("its init failed: {failure}"))
    }
}

impl From<FetchError> for LoadError {
    fn from(error: FetchError) -> Self {
        Self(error.to_string())
    }
}

/// Turns files into [`PreparedPlugin`]s.
pub struct Loader {
    sandbox: Sandbox,
    linker: PluginLinker,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    options: RuntimeOptions,
    network: Arc<dyn Transport>,
}

/// One version of a plugin, compiled and checked.
#[non_exhaustive]
pub struct PreparedPlugin {
    /// What the module says of itself.
    pub manifest: Manifest,
    /// What the operator says of it.
    pub settings: Arc<Settings>,
    /// The subscriptions that follow from both.
    pub subscriptions: Vec<SubscriptionSpec>,
    /// The digest of its module.
    pub digest: String,
    code: LinkedComponent,
    context: InstanceContext,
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
        Ok(Self { sandbox, linker, cluster, informers, options, network: Arc::new(Network::default()) })
    }

    /// Compiles a plugin and checks all that can be checked before its `init`. It will be a dry run.
    pub async fn examine(&self, files: &PluginFiles) -> Result<PreparedPlugin, LoadError> {
        let terms = Permissions { grants: files.grants.as_deref().cloned().unwrap_or_default(), dry_run: true };
        self.prepare(
            files,
            &self.module(files).await?,
            PluginLogger::new(Arc::clone(&files.name), None),
            Arc::default(),
            watch::channel(Arc::new(terms)).1,
        )
        .await
    }

    /// The module that the files hold or name. Broken settings are the first thing to mend, so they are the error.
    pub(crate) async fn module(&self, files: &PluginFiles) -> Result<Module, FetchError> {
        files.settings.clone().map_err(FetchError::Unfit)?;
        match (files.module.clone().map_err(FetchError::Unfit)?, &self.options.registry) {
            (ModuleSource::File(module), _) => Ok(module),
            (ModuleSource::Registry(reference), Some(registry)) => registry.fetch(&reference).await,
            (ModuleSource::Registry(reference), None) => {
                Err(FetchError::Unfit(format!("{reference}: this host has no way to a registry")))
            }
        }
    }

    /// Like [`examine`](Self::examine), for a version of a plugin that is to run.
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
        let in_module =
            |problem: &dyn std::fmt::Display| LoadError(format!("{}: {problem}", files.module_path.display()));
        let compiled = self.sandbox.compile(module).await.map_err(|error| in_module(&error))?;
        let code = self.linker.link(compiled).map_err(|error| in_module(&error))?;

        let own =
            Arc::new(Permissions { grants: settings.allow.clone(), dry_run: settings.dry_run || self.options.dry_run });
        let (namespace, settings_path) = (self.options.namespace.clone(), files.settings_path.clone());
        let transport = self.options.leadership.fence_http(self.transport(&settings, &files.settings_path)?);
        let account = settings.service_account.as_ref();
        let mut context = InstanceContext {
            logger,
            is_policy: false,
            limits: kubehook_sandbox::Limits { memory: settings.limits.memory, timeout: settings.limits.timeout },
            writes_per_second: settings.limits.writes,
            state: KeyValueStore::default(),
            plugin_state,
            authorizer: Authorizer { own, newest, namespace, shard: None, settings_path },
            informers: self.informers.clone(),
            writer: account
                .map_or_else(|| Arc::clone(&self.cluster), |account| self.cluster.impersonating(&account.user())),
            http: Http::new(transport, settings.http.timeout),
        };
        // Until its needs have been compared with its grants, it gets nothing.
        let authorizer = Authorizer { own: Arc::default(), ..context.authorizer.clone() };
        let instance = Instance::new(&code, InstanceContext { authorizer, ..context.clone() }).await;
        let manifest = instance.map_err(|failure| in_module(&format!("it cannot start: {failure}")))?.manifest().await;
        let manifest = manifest.map_err(|failure| failure.to_string()).and_then(|json| Manifest::parse(&json));
        let manifest = manifest.map_err(|problem| in_module(&format!("its manifest cannot be read: {problem}")))?;
        context.is_policy = manifest.policy.unwrap_or_else(|| code.imports("events", "[method]event.report"));
        context.authorizer.shard =
            self.options.shard.filter(|shard| shard.has_siblings() && settings.is_namespace_local(&manifest));

        let subscriptions = settings.subscriptions(&manifest).map_err(|error| match error.line {
            Some(_) => LoadError(error.in_file(files.settings_path.display())),
            None => in_module(&format!("in its manifest: {error}")),
        })?;
        for spec in &subscriptions {
            Resource::built_in(&spec.kind).map_or(Ok(()), |resource| spec.check_scope(&resource)).map_err(LoadError)?;
        }
        let has_finalizer = subscriptions.iter().any(|spec| spec.finalizer);
        if !code.has_hooks() && (!settings.config_maps.is_empty() || has_finalizer || settings.inbound.is_some()) {
            return Err(in_module(
                &"`inbound`, `configMaps` and `finalizer` need it to export kubehook:plugin/hooks, and it does not",
            ));
        }
        Ok(PreparedPlugin { manifest, settings, subscriptions, digest: module.digest().to_owned(), code, context })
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

impl PreparedPlugin {
    /// The permissions that it needs: those in its manifest, and those for its subscriptions.
    ///
    /// Settings that drop the manifest's subscriptions to a kind drop its needs on that kind too.
    pub fn needs(&self) -> Grants {
        let is_dropped = |kind: &Kind| {
            self.manifest.subscribes_to(kind) && !self.subscriptions.iter().any(|spec| spec.kind.same_objects(kind))
        };
        let mut needs = self.manifest.needs.clone();
        needs.kubernetes.retain(|need| !matches!(&need.kinds, Kinds::One(kind) if is_dropped(kind)));
        for spec in &self.subscriptions {
            needs.extend(Grants::to_subscribe(&spec.kind, &spec.namespaces));
            let kubernetes =
                Vec::from_iter(spec.finalizer.then(|| Rule::new(&spec.kind, [Verb::Patch], &spec.namespaces)));
            needs.extend(Grants { kubernetes, ..Grants::default() });
        }
        needs
    }

    /// Fails unless the settings allow all that it [`needs`](Self::needs), and no way to allow itself more.
    pub fn check_grants(&self, files: &PluginFiles) -> Result<(), LoadError> {
        self.authorizer().check_folders().map_err(LoadError)?;
        let unmet = self.settings.allow.unmet(&self.needs());
        if unmet.is_empty() {
            return Ok(());
        }
        let (path, yaml) = (files.settings_path.display(), unmet.to_yaml());
        Err(LoadError(format!("it needs more than it is granted\nto allow it, add this to {path}:\n{yaml}")))
    }

    /// Runs `init` on an instance that is then thrown away. Asking to be retried is no error.
    ///
    /// With `configFrom` it does nothing, since `init` would miss those values.
    pub async fn try_init(&self) -> Result<(), LoadError> {
        if !self.settings.config_from.is_empty() {
            return Ok(());
        }
        match self.start(KeyValueStore::default(), &Inputs::default()).await.0 {
            Ok(_) | Err(Failure::Retry(_)) => Ok(()),
            Err(failure) => Err(LoadError::in_init(&failure)),
        }
    }

    /// A new instance, and the effects of its `init`.
    pub(crate) async fn start(&self, state: KeyValueStore, inputs: &Inputs) -> (Result<Instance, Failure>, Effects) {
        match Instance::new(&self.code, InstanceContext { state, ..self.context.clone() }).await {
            Ok(mut instance) => {
                let CallResult { result, effects } =
                    instance.init(&inputs.config(&self.settings), inputs.config_maps().as_deref()).await;
                (result.map(|()| instance), effects)
            }
            Err(failure) => (Err(failure), Effects::default()),
        }
    }

    /// The shard that runs all of the plugin `name`, unless that is `own`, or every shard runs a part.
    pub(crate) fn other_owner(&self, name: &str, own: Shard) -> Option<Shard> {
        let owner = self.settings.shard.map_or_else(|| own.owner_of(name), |index| own.sibling(index));
        (owner != own && self.authorizer().shard.is_none()).then_some(owner)
    }

    /// The names of the interfaces that its module imports, and of those that it exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        self.code.interfaces()
    }

    pub(crate) fn authorizer(&self) -> &Authorizer {
        &self.context.authorizer
    }

    pub(crate) fn imports(&self, interface: &str, function: &str) -> bool {
        self.code.imports(interface, function)
    }

    /// Whether it is a policy: whether it can report a finding.
    pub fn reports_findings(&self) -> bool {
        self.context.is_policy
    }

    /// Whether nothing could ever call it, once it has synced.
    pub(crate) fn is_idle(&self) -> bool {
        let can_ask = [("subscriptions", "subscribe"), ("schedule", "every"), ("schedule", "cron")];
        self.subscriptions.is_empty()
            && self.settings.config_maps.is_empty()
            && self.settings.inbound.is_none()
            && !can_ask.iter().any(|(interface, function)| self.imports(interface, function))
    }

    /// The module's own name and version, and the start of its digest.
    pub fn label(&self) -> String {
        let version = self.manifest.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version} ({:.19})", self.manifest.name, self.digest)
    }
}
