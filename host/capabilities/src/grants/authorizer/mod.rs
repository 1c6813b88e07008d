//! The one place that decides what a running plugin may do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_cluster::{Kind, ObjectKey, Shard};
use kubehook_informer::KeyFilter;
use kubehook_sandbox::{Folder, Quota};
use tokio::sync::watch;

use super::rule::is_privileged;
use super::{FolderGrant, Grants, Origin, Rule, Subresource, Verb, WATCH_VERBS};
use crate::Pattern;

/// The part of a plugin's settings that limits its power.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Permissions {
    /// The settings' `allow` block.
    pub grants: Grants,
    /// The settings' `dryRun` flag.
    pub dry_run: bool,
    /// The settings have gone, or their grants cannot be read. The plugin gets no calls, and keeps its queue.
    pub is_paused: bool,
}

/// Decides what one version of a plugin may do: only what both its own settings and the newest settings allow.
///
/// So narrower settings take effect at once, even if they never load.
#[derive(Clone)]
pub struct Authorizer {
    /// The permissions in the settings that this version was loaded with.
    pub own: Arc<Permissions>,
    /// The permissions in the newest settings that could be read.
    pub newest: watch::Receiver<Arc<Permissions>>,
    /// The one namespace that the whole host is confined to.
    pub namespace: Option<String>,
    /// The shard whose namespaces the plugin's subscriptions cover, if the plugin is sharded by namespace.
    pub shard: Option<Shard>,
    /// The settings file, to name in a refusal.
    pub settings_path: PathBuf,
    /// Picks the host's own Secrets, which no grant reaches.
    pub host_secrets: Option<KeyFilter>,
    /// Picks the objects whose events the plugin gets. Lookups see the others too.
    pub delivered: Option<ObjectFilter>,
}

/// Picks objects of any kind.
pub type ObjectFilter = Arc<dyn Fn(&Kind, &ObjectKey) -> bool + Send + Sync>;

impl Authorizer {
    /// Whether writes and requests are shown instead of made.
    pub fn is_dry_run(&self) -> bool {
        self.own.dry_run || self.newest.borrow().dry_run
    }

    /// Whether the plugin may do `verb` to this object.
    pub fn allows(&self, verb: Verb, kind: &Kind, subresource: Option<&str>, key: &ObjectKey) -> bool {
        self.host_covers(key.namespace())
            && !self.is_host_secret(kind, key)
            && self.both_allow(|grants| grants.allow(verb, kind, subresource, key))
    }

    /// Whether the plugin may do `verb` to at least one object of a kind: in `namespace`, or anywhere.
    pub fn allows_kind(&self, verb: Verb, kind: &Kind, namespace: Option<&str>) -> bool {
        self.host_covers(namespace)
            && self.both_allow(|grants| grants.rules(verb, kind, None).any(|rule| rule.reaches(namespace, None)))
    }

    /// The namespaces in which the plugin may do `verb` to a kind. `None` if a grant has a pattern or covers all.
    pub fn named_namespaces(&self, verb: Verb, kind: &Kind) -> Option<BTreeSet<String>> {
        let confined = self.namespace.as_deref().map(|namespace| [namespace].into());
        let named = confined.or_else(|| self.own.grants.named_namespaces(verb, kind))?.into_iter();
        Some(named.filter(|namespace| self.allows_kind(verb, kind, Some(namespace))).map(str::to_owned).collect())
    }

    /// Whether a subscription that needs a grant may hold this object.
    pub fn may_watch(&self, kind: &Kind, key: &ObjectKey) -> bool {
        WATCH_VERBS.iter().all(|verb| self.allows(*verb, kind, None, key))
    }

    /// Like [`allows`](Self::allows). A refusal says why, and how to allow it.
    pub fn check(&self, verb: Verb, kind: &Kind, subresource: Option<&str>, key: &ObjectKey) -> Result<(), String> {
        self.check_all(&[verb], kind, subresource, key)
    }

    /// Like [`check`](Self::check) for several verbs. A refusal suggests one grant with all that are missing.
    pub fn check_all(
        &self,
        verbs: &[Verb],
        kind: &Kind,
        subresource: Option<&str>,
        key: &ObjectKey,
    ) -> Result<(), String> {
        let missing: Vec<Verb> =
            verbs.iter().copied().filter(|verb| !self.allows(*verb, kind, subresource, key)).collect();
        let Some((&verb, others)) = missing.split_first() else { return Ok(()) };
        if self.is_host_secret(kind, key) {
            return Err(format!(
                "may not {verb} Secret {key}\nit holds the host's checkpoint or its admission key, and no grant reaches it"
            ));
        }
        let part = kubehook_cluster::subresource::prefix(subresource);
        Err(self.refusal(&format!("{part}{} {key}", kind.name()), verb, others, kind, subresource, key.namespace()))
    }

    /// Like [`allows_kind`](Self::allows_kind). A refusal says why, and how to allow it.
    pub fn check_kind(&self, verb: Verb, kind: &Kind, namespace: Option<&str>) -> Result<(), String> {
        if self.allows_kind(verb, kind, namespace) {
            return Ok(());
        }
        let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        Err(self.refusal(&format!("any {}{place}", kind.name()), verb, &[], kind, None, namespace))
    }

    /// Like [`check_kind`](Self::check_kind) for a cluster-scoped kind, which no grant for namespaces reaches.
    pub fn check_outside_namespaces(&self, verb: Verb, kind: &Kind) -> Result<(), String> {
        let reaches = |rule: &Rule| rule.namespaces.is_none() && rule.reaches(None, None);
        if self.both_allow(|grants| grants.rules(verb, kind, None).any(reaches)) {
            return Ok(());
        }
        Err(self.refusal(&format!("any {}, which is in no namespace", kind.name()), verb, &[], kind, None, None))
    }

    /// Checks that the plugin may send a request to `origin`. A refusal says how to allow it.
    pub fn check_origin(&self, origin: &Origin) -> Result<(), String> {
        if self.both_allow(|grants| grants.http.contains(origin)) {
            return Ok(());
        }
        let path = self.settings_path.display();
        Err(format!("may not send a request to {origin}\nto allow it, add that under allow.http in {path}"))
    }

    /// Refuses a cache lookup in a namespace of another shard, where an empty result would be wrong.
    pub fn check_cached(&self, namespace: Option<&str>) -> Result<(), String> {
        match self.shard.zip(namespace) {
            Some((shard, namespace)) if !shard.owns(namespace) => Err(format!(
                "cannot look into the namespace {namespace}, which shard {} caches\n\
                 a plugin that reads across namespaces needs `namespaceLocal: false` in {}",
                shard.owner_of(namespace),
                self.settings_path.display()
            )),
            _ => Ok(()),
        }
    }

    /// The folders that an instance gets now. In a dry run none is writable.
    pub fn folders(&self) -> Vec<Folder> {
        let base = self.settings_path.parent().unwrap_or(Path::new(""));
        let newest = Arc::clone(&self.newest.borrow());
        let folder = |own: &FolderGrant| {
            let newer = newest.grants.files.iter().filter(|newer| newer.path == own.path);
            let newer = newer.max_by_key(|newer| (newer.writable, newer.seen_as == own.seen_as))?;
            let writable = own.writable && newer.writable && !self.is_dry_run();
            let quota = Quota {
                bytes: own.quota().bytes.min(newer.quota().bytes),
                files: own.quota().files.min(newer.quota().files),
            };
            Some(Folder { path: base.join(&own.path), guest_path: own.guest_path(), writable, quota })
        };
        self.own.grants.files.iter().filter_map(folder).collect()
    }

    /// Refuses a writable folder that holds the settings.
    pub fn check_folders(&self) -> Result<(), String> {
        let base = self.settings_path.parent().unwrap_or(Path::new(""));
        let resolved = |path: &Path| Path::new(".").join(base).join(path).canonicalize().ok();
        let holds_settings = |folder: &&FolderGrant| {
            resolved(Path::new(".")).zip(resolved(&folder.path)).is_some_and(|(home, folder)| home.starts_with(folder))
        };
        match self.own.grants.files.iter().filter(|folder| folder.writable).find(holds_settings) {
            None => Ok(()),
            Some(folder) => Err(format!(
                "the writable folder {:?} holds {}, so it could grant itself anything\nopen a folder further down",
                folder.path,
                self.settings_path.display()
            )),
        }
    }

    /// Whether the plugin may get the data of any Secret.
    pub fn may_read_secrets(&self) -> bool {
        let may_read = |secret: Kind| {
            [Verb::Get, Verb::List, Verb::Watch]
                .into_iter()
                .any(|verb| self.own.grants.rules(verb, &secret, None).next().is_some())
        };
        Kind::new("v1", "Secret").is_ok_and(may_read)
    }

    /// Whether `allows` holds for both the version's own grants and the newest ones.
    fn both_allow(&self, allows: impl Fn(&Grants) -> bool) -> bool {
        allows(&self.own.grants) && allows(&self.newest.borrow().grants)
    }

    fn is_host_secret(&self, kind: &Kind, key: &ObjectKey) -> bool {
        kind.is_secret() && self.host_secrets.as_ref().is_some_and(|is_own| is_own(key))
    }

    /// Whether `namespace` is within the host's confinement, if the host is confined.
    fn host_covers(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_deref().zip(namespace).is_none_or(|(confined, namespace)| confined == namespace)
    }

    fn refusal(
        &self,
        what: &str,
        verb: Verb,
        also_missing: &[Verb],
        kind: &Kind,
        subresource: Option<&str>,
        namespace: Option<&str>,
    ) -> String {
        if let Some(confined) = self.namespace.as_ref().filter(|_| !self.host_covers(namespace)) {
            return format!("may not {verb} {what}\nthe host is confined to the namespace {confined}");
        }
        let held: Vec<String> =
            self.newest.borrow().grants.rules(verb, kind, subresource).map(Rule::to_string).collect();
        let held = match held.as_slice() {
            [] if verb.writes() && is_privileged(kind) => {
                format!("it has no grant to {verb} that kind, and `kind: \"*\"` never writes RBAC or admission kinds")
            }
            [] => format!("it has no grant to {verb} that kind"),
            rules => format!("its grant covers {}", rules.join(" and ")),
        };
        let namespace = namespace.and_then(|namespace| Pattern::try_from(namespace.to_owned()).ok());
        let subresource = subresource.and_then(|name| Subresource::try_from(name.to_owned()).ok());
        let verbs = also_missing.iter().copied().chain([verb]);
        let wanted = Rule { subresource, ..Rule::new(kind, verbs, namespace.as_slice()) };
        let path = self.settings_path.display();
        format!("may not {verb} {what}\n{held}\nto allow it, add {wanted} under allow.kubernetes in {path}")
    }
}

#[cfg(test)]
mod tests;
