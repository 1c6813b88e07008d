//! A plugin that is compiled, and whose manifest fits its settings. That much needs no cluster.

use std::path::Path;
use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Grants, Kinds, Rule, Verb};
use kubehook_capabilities::{Failure, InstanceContext, KeyValueStore, LinkedComponent, SubscriptionSpec};
use kubehook_cluster::{Kind, Shard};

use super::config::ConfigValues;
use super::error::{LoadError, NOTHING_TO_REVIEW};
use super::version::Program;
use crate::host_path::HostPath;
use crate::pool::{Call, Pool, WasmPool};
use crate::spec::{Manifest, PluginFiles, Settings};

/// One version of a plugin, compiled and checked.
#[non_exhaustive]
pub struct PreparedPlugin {
    /// What the module says about itself.
    pub manifest: Manifest,
    /// What the administrator says about the plugin.
    pub settings: Arc<Settings>,
    /// The subscriptions that follow from the manifest and the settings.
    pub subscriptions: Vec<SubscriptionSpec>,
    /// The module's digest.
    pub digest: String,
    pub(super) component: LinkedComponent,
    pub(super) context: InstanceContext,
    pub(super) host_paths: Vec<HostPath>,
}

impl PreparedPlugin {
    /// The permissions that the plugin needs: those in its manifest, and those for its subscriptions.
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
            if spec.finalizer {
                let patch = Rule::new(&spec.kind, [Verb::Patch], &spec.namespaces);
                needs.extend(Grants { kubernetes: vec![patch], ..Grants::default() });
            }
        }
        needs
    }

    /// Fails unless the settings allow all that the plugin [`needs`](Self::needs), and no way to allow itself more.
    pub fn check_grants(&self, files: &PluginFiles) -> Result<(), LoadError> {
        self.authorizer().check_folders().map_err(LoadError)?;
        let base = files.settings_path.parent().unwrap_or(Path::new(""));
        for granted in &self.settings.allow.files {
            let path = base.join(&granted.path);
            self.host_paths.iter().try_for_each(|own| own.check(&path, granted.writable)).map_err(LoadError)?;
        }
        let unmet = self.settings.allow.unmet(&self.needs());
        if unmet.is_empty() {
            return Ok(());
        }
        let path = files.settings_path.display();
        Err(LoadError(format!(
            "it needs more than it is granted\nto allow it, add this to {path}:\n{}",
            unmet.to_yaml()
        )))
    }

    /// Refuses `admission` for a plugin that would let every request pass.
    pub(super) fn check_admission(&self, files: &PluginFiles) -> Result<(), LoadError> {
        let may_mutate = self.settings.allow.allows_mutation();
        let problem = match self.settings.admission {
            None => return Ok(()),
            Some(_) if may_mutate && !self.component.can_mutate() => {
                "it is granted `mutate`, and does not export kubehook:plugin/mutation\n\
                 rebuild it with this host's SDK, or remove that verb"
            }
            Some(_) if !may_mutate && !self.reports_findings() => {
                "it reports no findings, and is not granted `mutate`\n\
                 if it changes objects, add {apiVersion: v1, kind: Pod, verbs: [mutate]} or the like under allow.kubernetes"
            }
            // The error after `init` can name the kinds that such a plugin asks for.
            Some(_) if self.subscriptions.is_empty() && self.imports("subscriptions", "subscribe") => return Ok(()),
            Some(_) if self.subscriptions.iter().all(|spec| spec.operations.is_empty()) => NOTHING_TO_REVIEW,
            Some(_) => return Ok(()),
        };
        Err(LoadError::idle_admission(&files.settings_path, problem))
    }

    /// Runs `init` on an instance that is then dropped. Asking to be retried is not an error.
    ///
    /// With `configFrom` this does nothing, since `init` would miss those values.
    pub async fn try_init(&self) -> Result<(), LoadError> {
        if !self.settings.config_from.is_empty() {
            return Ok(());
        }
        let init = Call::Init(ConfigValues::default().init_arguments(&self.settings));
        match self.new_pool(KeyValueStore::default()).call(init, 1).await.result {
            Ok(()) | Err(Failure::Retry(_)) => Ok(()),
            Err(failure) => Err(LoadError::in_init(&failure)),
        }
    }

    /// The plugin's compiled module.
    pub fn component(&self) -> &LinkedComponent {
        &self.component
    }

    /// Whether the plugin is a policy, which means that it can report findings.
    pub fn reports_findings(&self) -> bool {
        self.context.is_policy
    }

    /// How many calls may run at once.
    pub fn concurrency(&self) -> usize {
        self.settings.limits.concurrency.or(self.manifest.concurrency).map_or(1, |concurrency| concurrency.0)
    }

    /// The module's own name and version, and the start of its digest.
    pub fn label(&self) -> String {
        let version = self.manifest.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version} ({:.19})", self.manifest.name, self.digest)
    }

    /// A pool with no instance yet. `state` is the plugin's real state.
    pub(super) fn new_pool(&self, state: KeyValueStore) -> WasmPool {
        WasmPool::new(self.component.clone(), self.context.clone(), state, self.concurrency())
    }

    /// The shard that runs all of the plugin `name`, unless that is `own`, or every shard runs a part.
    pub(super) fn other_owner(&self, name: &str, own: Shard) -> Option<Shard> {
        let owner = self.settings.shard.map_or_else(|| own.owner_of(name), |index| own.with_index(index));
        (owner != own && self.authorizer().shard.is_none()).then_some(owner)
    }

    /// Whether nothing could ever call the plugin, once it has synced.
    pub(super) fn is_idle(&self) -> bool {
        let sources_of_calls = [("subscriptions", "subscribe"), ("schedule", "every"), ("schedule", "cron")];
        self.subscriptions.is_empty()
            && self.settings.config_maps.is_empty()
            && self.settings.inbound.is_none()
            && !sources_of_calls.iter().any(|(interface, function)| self.imports(interface, function))
    }

    pub(crate) fn program(&self) -> Program {
        Program { component: self.component.clone(), context: self.context.clone() }
    }

    pub(crate) fn authorizer(&self) -> &Authorizer {
        &self.context.authorizer
    }

    pub(crate) fn imports(&self, interface: &str, function: &str) -> bool {
        self.component.imports(interface, function)
    }
}
