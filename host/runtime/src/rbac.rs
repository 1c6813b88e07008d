//! The least RBAC that serves some plugins.

use std::collections::{BTreeMap, BTreeSet};

use kubehook_capabilities::Pattern;
use kubehook_capabilities::grants::{Kinds, Rule, Verb, WATCHING};
use kubehook_cluster::{Kind, Resource};
use serde_json::{Value, json};

use crate::plugin::route;
use crate::{PreparedPlugin, Reports, ServiceAccount, ValueSource};

const GROUP: &str = "rbac.authorization.k8s.io";

/// Whom a role is bound to.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A user.
    User(String),
    /// A service account.
    ServiceAccount(ServiceAccount),
}

/// An API group, a resource, and the only names allowed, if there are any.
type Target = (String, String, BTreeSet<String>);

/// One user's rules, by namespace. `None` is the whole cluster.
#[derive(Default)]
struct Rights(BTreeMap<Option<String>, BTreeMap<Target, BTreeSet<String>>>);

/// Collects what plugins need, and writes it as Roles and ClusterRoles.
#[derive(Default)]
pub struct Rbac {
    host: Rights,
    /// By the name of the roles.
    accounts: BTreeMap<String, (ServiceAccount, Rights)>,
    warnings: BTreeSet<String>,
}

impl Rbac {
    /// Adds one plugin. A verb that its module has no import for is left out.
    pub fn add(&mut self, plugin: &PreparedPlugin) {
        let (settings, authorizer) = (&plugin.settings, plugin.authorizer());
        let writes = |kinds: &Kinds| {
            settings
                .allow
                .kubernetes
                .iter()
                .any(|rule| rule.kinds.overlap(kinds) && rule.verbs.iter().any(|verb| verb.writes()))
        };
        // A cached get goes live after the plugin's own write.
        let gets = |kinds: &Kinds| {
            plugin.imports("events", "[method]event.still-exists") || plugin.imports("reads", "cached") && writes(kinds)
        };
        for spec in &plugin.subscriptions {
            let (kinds, mut verbs) = (Kinds::One(spec.kind.clone()), Vec::from(WATCHING));
            verbs.extend((spec.finalizer || gets(&kinds)).then_some(Verb::Get));
            let namespaces =
                route::namespaces(spec, authorizer, spec.kind.is_secret()).filter(|_| is_namespaced(&kinds));
            let target = self.target(&kinds, "");
            self.host.allow(namespaces.as_ref(), &target, verbs);
            // The host itself writes finalizers, where the subscription and a grant for `patch` meet.
            let finalizes = |rule: &&Rule| {
                spec.finalizer
                    && rule.kinds.include(&spec.kind)
                    && rule.subresource.is_none()
                    && rule.verbs.contains(&Verb::Patch)
            };
            for rule in settings.allow.kubernetes.iter().filter(finalizes) {
                let Some(granted) = reach(rule, &kinds, authorizer.namespace.as_deref()) else { continue };
                let both = [namespaces.clone(), granted].into_iter().flatten().reduce(|a, b| &a & &b);
                self.host.allow(both.as_ref(), &(target.0.clone(), target.1.clone(), names(rule)), [Verb::Patch]);
            }
        }
        for rule in &settings.allow.kubernetes {
            let Some(namespaces) = reach(rule, &rule.kinds, authorizer.namespace.as_deref()) else { continue };
            let target = self.target(&rule.kinds, if rule.subresource.is_some() { "/status" } else { "" });
            if plugin.imports("subscriptions", "subscribe") && rule.verbs.contains(&Verb::Watch) {
                let verbs = WATCHING.into_iter().chain(gets(&rule.kinds).then_some(Verb::Get));
                self.host.allow(namespaces.as_ref(), &target, verbs);
            }
            for verb in rule.verbs.iter().filter(|verb| may_use(plugin, **verb)) {
                // RBAC cannot limit these two by name.
                let names = if matches!(verb, Verb::Create | Verb::List) { BTreeSet::new() } else { names(rule) };
                let target = (target.0.clone(), target.1.clone(), names);
                self.rights_of(settings.service_account.as_ref()).allow(namespaces.as_ref(), &target, [*verb]);
            }
        }
        for map in &settings.config_maps {
            self.host.allow_one(map.namespace.as_str(), "configmaps", map.name.as_str(), WATCHING);
        }
        for (_, source) in settings.value_sources() {
            if let ValueSource::Secret { namespace, name, .. } = source {
                self.host.allow_one(namespace.as_str(), "secrets", name.as_str(), WATCHING);
            }
        }
        if let Some(ServiceAccount { namespace, name }) = &settings.service_account {
            self.host.allow_one(namespace.as_str(), "serviceaccounts", name.as_str(), ["impersonate"]);
        }
    }

    /// Adds what `run --reports` needs, with whichever API is installed.
    pub fn add_reports(&mut self, confined_to: Option<&str>) {
        let namespaces = confined_to.map(|namespace| [namespace].into());
        for [version, kinds @ ..] in Reports::APIS {
            for kind in
                kinds.iter().take(if confined_to.is_some() { 1 } else { 2 }).flat_map(|kind| Kind::new(version, kind))
            {
                let target = (kind.group().to_owned(), kind.likely_plural(), BTreeSet::new());
                self.host.allow(
                    namespaces.as_ref(),
                    &target,
                    [Verb::List, Verb::Watch, Verb::Create, Verb::Patch, Verb::Delete],
                );
            }
        }
    }

    /// Adds what holding one of these Leases takes. The watch lets a standby take over at once.
    pub fn add_leases<'a>(&mut self, namespace: &str, names: impl IntoIterator<Item = &'a str>) {
        let target = |names| ("coordination.k8s.io".to_owned(), "leases".to_owned(), names);
        let (place, names) = ([namespace].into(), names.into_iter().map(str::to_owned).collect());
        self.host.allow(Some(&place), &target(BTreeSet::new()), [Verb::Create]);
        self.host.allow(Some(&place), &target(names), [Verb::Get, Verb::List, Verb::Watch, Verb::Patch]);
    }

    /// The roles, called `name`, with their bindings. The host's are bound only if it has a `subject`.
    pub fn manifests(&self, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        let mut manifests = self.host.manifests(name, subject);
        for (suffix, (account, rights)) in &self.accounts {
            manifests
                .extend(rights.manifests(&format!("{name}:{suffix}"), Some(&Subject::ServiceAccount(account.clone()))));
        }
        manifests
    }

    /// Where the roles may be wrong, or are wider than the grants.
    pub fn warnings(&self) -> &BTreeSet<String> {
        &self.warnings
    }

    fn rights_of(&mut self, account: Option<&ServiceAccount>) -> &mut Rights {
        let Some(account) = account else { return &mut self.host };
        let suffix = format!("{}:{}", account.namespace.as_str(), account.name.as_str());
        &mut self.accounts.entry(suffix).or_insert_with(|| (account.clone(), Rights::default())).1
    }

    fn target(&mut self, kinds: &Kinds, subresource: &str) -> Target {
        let (group, plural) = match kinds {
            Kinds::All => ("*", "*".to_owned()),
            Kinds::GroupOf(member) => (member.group(), "*".to_owned()),
            Kinds::One(kind) => (kind.group(), kind.likely_plural()),
        };
        self.warnings.extend(match kinds {
            Kinds::One(kind) if built_in(kind).is_none() => {
                Some(format!("{plural}.{group} is a guess from its kind: compare it with `kubectl api-resources`"))
            }
            Kinds::All | Kinds::GroupOf(_) if matches!(group, "*" | "") => Some(
                "in RBAC, `*` includes Secrets and subresources: only the host keeps plugins from those".to_owned(),
            ),
            _ => None,
        });
        (group.to_owned(), plural + subresource, BTreeSet::new())
    }
}

fn may_use(plugin: &PreparedPlugin, verb: Verb) -> bool {
    let imports_any = |functions: &[&str]| functions.iter().any(|function| plugin.imports("writes", function));
    match verb {
        Verb::Get => plugin.imports("reads", "live"),
        Verb::List => plugin.imports("reads", "live-page"),
        Verb::Watch | Verb::Update => false,
        Verb::Create => imports_any(&["create", "apply", "record-event"]),
        Verb::Patch => imports_any(&["apply", "merge-patch", "json-patch", "record-event"]),
        // Some clusters want it of whoever sets an object's owners.
        Verb::Delete => imports_any(&["delete", "apply", "merge-patch", "json-patch"]),
    }
}

/// The only names that a rule covers. None stands for all, since RBAC has no patterns.
fn names(rule: &Rule) -> BTreeSet<String> {
    let literals = rule.names.iter().flatten().map(|name| name.literal().map(str::to_owned));
    literals.collect::<Option<_>>().unwrap_or_default()
}

fn built_in(kind: &Kind) -> Option<Resource> {
    Resource::all_built_in().find(|resource| resource.kind.same_objects(kind))
}

fn is_namespaced(kinds: &Kinds) -> bool {
    !matches!(kinds, Kinds::One(kind) if built_in(kind).is_some_and(|resource| !resource.namespaced))
}

/// Where a rule applies to `kinds`: `None` if nowhere, and `Some(None)` if the namespaces cannot be named.
fn reach<'a>(rule: &'a Rule, kinds: &Kinds, confined_to: Option<&'a str>) -> Option<Option<BTreeSet<&'a str>>> {
    if rule.names.as_ref().is_some_and(Vec::is_empty) {
        return None;
    }
    if !is_namespaced(kinds) {
        return rule.namespaces.is_none().then_some(None);
    }
    let Some(namespace) = confined_to else { return Some(rule.named_namespaces()) };
    let is_covered = rule.namespaces.as_ref().is_none_or(|patterns| Pattern::any(patterns, namespace));
    (is_covered && !Pattern::any(&rule.exclude_namespaces, namespace)).then(|| Some([namespace].into()))
}

impl Rights {
    fn allow(
        &mut self,
        namespaces: Option<&BTreeSet<&str>>,
        target: &Target,
        verbs: impl IntoIterator<Item = impl ToString>,
    ) {
        let verbs: Vec<String> = verbs.into_iter().map(|verb| verb.to_string()).collect();
        let places = namespaces.map_or(vec![None], |named| named.iter().map(|name| Some((*name).to_owned())).collect());
        for place in places {
            self.0.entry(place).or_default().entry(target.clone()).or_default().extend(verbs.iter().cloned());
        }
    }

    fn allow_one(&mut self, namespace: &str, plural: &str, name: &str, verbs: impl IntoIterator<Item = impl ToString>) {
        self.allow(Some(&[namespace].into()), &(String::new(), plural.to_owned(), [name.to_owned()].into()), verbs);
    }

    /// Whether a rule for the whole cluster, or for every name, has this verb already.
    fn has_wider(&self, place: &Option<String>, target: &Target, verb: &str) -> bool {
        let unnamed = (target.0.clone(), target.1.clone(), BTreeSet::new());
        [(&None, target), (&None, &unnamed), (place, &unnamed)].into_iter().any(|(wider_place, wider)| {
            (wider_place, wider) != (place, target)
                && self.0.get(wider_place).and_then(|rules| rules.get(wider)).is_some_and(|verbs| verbs.contains(verb))
        })
    }

    fn manifests(&self, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        let mut manifests = Vec::new();
        for (place, targets) in &self.0 {
            let rule = |(target, verbs): (&Target, &BTreeSet<String>)| {
                let verbs: Vec<_> = verbs.iter().filter(|verb| !self.has_wider(place, target, verb)).collect();
                let mut rule = json!({"apiGroups": [target.0], "resources": [target.1], "verbs": verbs});
                if !target.2.is_empty() {
                    rule["resourceNames"] = json!(target.2);
                }
                (!verbs.is_empty()).then_some(rule)
            };
            let rules: Vec<Value> = targets.iter().filter_map(rule).collect();
            if rules.is_empty() {
                continue;
            }
            let (kind, metadata) = match place {
                Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
                None => ("ClusterRole", json!({"name": name})),
            };
            let api_version = format!("{GROUP}/v1");
            manifests.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
            manifests.extend(subject.map(|subject| {
                json!({
                    "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
                    "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name}, "subjects": [subject.reference()],
                })
            }));
        }
        manifests
    }
}

impl Subject {
    fn reference(&self) -> Value {
        match self {
            Self::User(name) => json!({"apiGroup": GROUP, "kind": "User", "name": name}),
            Self::ServiceAccount(ServiceAccount { namespace, name }) => {
                json!({"kind": "ServiceAccount", "namespace": namespace.as_str(), "name": name.as_str()})
            }
        }
    }
}
