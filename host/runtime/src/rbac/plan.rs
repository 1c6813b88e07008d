//! Works out which requests the host makes for its plugins, and as which user.

use std::collections::{BTreeMap, BTreeSet};

use kubehook_capabilities::grants::{Authorizer, Kinds, Rule, Subresource, Verb, WATCH_VERBS};
use kubehook_capabilities::{Pattern, SubscriptionSpec};
use kubehook_cluster::subresource::{self, APPROVAL, STATUS};
use kubehook_cluster::{Kind, ObjectKey, Resource};
use serde_json::Value;

use super::roles::{Roles, Scope, Subject, Target};
use crate::findings::ReportApi;
use crate::load::{PreparedPlugin, watched_namespaces};
use crate::spec::{Name, ServiceAccount, Settings, ValueSource};

/// Collects what plugins need, and writes it as Roles and ClusterRoles.
#[derive(Default)]
pub struct Rbac {
    host: Roles,
    /// The roles of the plugins' own service accounts, by the suffix of the roles' name.
    accounts: BTreeMap<String, (ServiceAccount, Roles)>,
    warnings: BTreeSet<String>,
    /// What discovery has said of kinds that are not built in.
    discovered: Vec<Resource>,
    guessed: BTreeSet<Kind>,
}

/// The parts of a plugin that decide its RBAC.
pub(super) struct PluginUsage<'a> {
    pub settings: &'a Settings,
    pub subscriptions: &'a [SubscriptionSpec],
    pub authorizer: &'a Authorizer,
    /// Whether the module imports this function of this interface.
    pub imports: &'a dyn Fn(&str, &str) -> bool,
}

impl Rbac {
    /// Starts with no roles, and knows the plural and the scope of these custom kinds.
    pub fn knowing(discovered: Vec<Resource>) -> Self {
        Self { discovered, ..Self::default() }
    }

    /// The kinds whose plural and scope had to be guessed.
    pub fn guessed_kinds(&self) -> &BTreeSet<Kind> {
        &self.guessed
    }

    /// Adds one plugin. A verb that its module has no import for is left out.
    pub fn add(&mut self, plugin: &PreparedPlugin) {
        self.add_usage(&PluginUsage {
            settings: &plugin.settings,
            subscriptions: &plugin.subscriptions,
            authorizer: plugin.authorizer(),
            imports: &|interface, function| plugin.imports(interface, function),
        });
    }

    /// Adds what `run --reports` needs, with whichever API is installed.
    pub fn add_reports(&mut self, confined_to: Option<&str>) {
        let scope = confined_to.map_or(Scope::Cluster, Scope::namespace);
        for kind in ReportApi::ALL.into_iter().flat_map(|api| api.kinds(confined_to.is_some())) {
            let verbs = [Verb::List, Verb::Watch, Verb::Create, Verb::Patch, Verb::Delete];
            self.host.allow(&scope, &Target::new(kind.group(), &kind.likely_plural()), verbs);
        }
    }

    /// Adds what holding one of these Leases takes. The watch lets a standby take over at once.
    pub fn add_leases<'a>(&mut self, namespace: &str, names: impl IntoIterator<Item = &'a str>) {
        let scope = Scope::namespace(namespace);
        let leases = Target::new("coordination.k8s.io", "leases");
        self.host.allow(&scope, &leases, [Verb::Create]);
        self.host.allow(&scope, &leases.named(names), [Verb::Get, Verb::List, Verb::Watch, Verb::Patch]);
    }

    /// Adds what keeping the webhook configurations called `name` takes, and with a Lease the Secret of their key.
    ///
    /// The objects must exist, since RBAC cannot limit `create` by name.
    pub fn add_admission(&mut self, name: &str, secret: Option<&ObjectKey>) {
        for resource in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
            let configuration = Target::new("admissionregistration.k8s.io", resource).named([name]);
            self.host.allow(&Scope::Cluster, &configuration, [Verb::Get, Verb::Patch]);
        }
        if let Some((namespace, name)) = secret.and_then(|key| Some((key.namespace()?, key.name()))) {
            let secret = Target::new("", "secrets").named([name]);
            self.host.allow(&Scope::namespace(namespace), &secret, [Verb::Get, Verb::Patch]);
        }
    }

    /// The roles, called `name`, with their bindings. The host's roles are bound only if there is a `subject`.
    pub fn manifests(&self, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        let mut manifests = self.host.manifests(name, subject);
        for (suffix, (account, roles)) in &self.accounts {
            let subject = Subject::ServiceAccount(account.clone());
            manifests.extend(roles.manifests(&format!("{name}:{suffix}"), Some(&subject)));
        }
        manifests
    }

    /// Where the roles may be wrong, or are wider than the grants.
    pub fn warnings(&self) -> &BTreeSet<String> {
        &self.warnings
    }

    pub(super) fn add_usage(&mut self, plugin: &PluginUsage<'_>) {
        let settings = plugin.settings;
        for spec in plugin.subscriptions.iter().filter(|spec| spec.is_cached) {
            self.add_subscription(plugin, spec);
        }
        // The API server applies a patch at admission, so `mutate` takes no right.
        for rule in settings.allow.kubernetes.iter().filter(|rule| rule.verbs != [Verb::Mutate].into()) {
            self.add_grant(plugin, rule);
        }
        if plugin.selects_namespaces() {
            let namespaces = Target::new("", "namespaces").named(plugin.authorizer.namespace.as_deref());
            self.host.allow(&Scope::Cluster, &namespaces, WATCH_VERBS);
        }
        for map in &settings.config_maps {
            self.add_object("configmaps", &map.namespace, &map.name, WATCH_VERBS);
        }
        for (_, source) in settings.value_sources() {
            if let ValueSource::Secret { namespace, name, .. } = source {
                self.add_object("secrets", namespace, name, WATCH_VERBS);
            }
        }
        if let Some(ServiceAccount { namespace, name }) = &settings.service_account {
            self.add_object("serviceaccounts", namespace, name, ["impersonate"]);
        }
    }

    /// The host watches, and writes finalizers, as itself.
    fn add_subscription(&mut self, plugin: &PluginUsage<'_>, spec: &SubscriptionSpec) {
        let kinds = Kinds::One(spec.kind.clone());
        let target = self.target(&kinds, "");
        let namespaces = watched_namespaces(spec, plugin.authorizer, spec.kind.is_secret());
        let is_namespaced = self.is_namespaced(&kinds);
        let scope = Scope::of(namespaces.filter(|_| is_namespaced));
        let get = (spec.finalizer || plugin.gets_as_host(&kinds)).then_some(Verb::Get);
        self.host.allow(&scope, &target, WATCH_VERBS.into_iter().chain(get));

        let allows_finalizer = |rule: &&Rule| spec.finalizer && rule.applies(Verb::Patch, &spec.kind, None);
        for rule in plugin.settings.allow.kubernetes.iter().filter(allows_finalizer) {
            let both = scope.intersection(&plugin.scope_of(rule, is_namespaced));
            self.host.allow(&both, &target.named(literal_names(rule)), [Verb::Patch]);
        }
    }

    fn add_grant(&mut self, plugin: &PluginUsage<'_>, rule: &Rule) {
        let scope = plugin.scope_of(rule, self.is_namespaced(&rule.kinds));
        if scope.is_nowhere() {
            return;
        }
        let subresource = rule.subresource.as_ref().map(Subresource::as_str);
        let target = self.target(&rule.kinds, &subresource.map(|name| format!("/{name}")).unwrap_or_default());
        if (plugin.imports)("subscriptions", "subscribe") && rule.verbs.contains(&Verb::Watch) {
            let get = plugin.gets_as_host(&rule.kinds).then_some(Verb::Get);
            self.host.allow(&scope, &target, WATCH_VERBS.into_iter().chain(get));
        }
        let account = plugin.settings.service_account.as_ref();
        for verb in
            rule.verbs.iter().filter(|verb| plugin.can_use(**verb, rule) && rule.kinds.can_allow(**verb, &rule.kinds))
        {
            // RBAC cannot limit a list by name, nor the create of an object.
            let has_no_name = *verb == Verb::List || *verb == Verb::Create && subresource.is_none();
            let names = if has_no_name { Vec::new() } else { literal_names(rule) };
            self.roles_of(account).allow(&scope, &target.named(names), [verb]);
            if subresource == Some(APPROVAL) && verb.writes() {
                self.roles_of(account).allow(
                    &Scope::Cluster,
                    &Target::new("certificates.k8s.io", "signers"),
                    ["approve"],
                );
                self.warnings.insert(
                    "the role may approve for every signer: list yours under `resourceNames` of `signers`".to_owned(),
                );
            }
        }
        // The host records a failure as an Event, whatever the module imports.
        for verb in [Verb::Create, Verb::Patch] {
            if Kind::new("v1", "Event").is_ok_and(|events| rule.applies(verb, &events, None))
                && !plugin.can_use(verb, rule)
            {
                self.roles_of(account).allow(&scope, &Target::new("", "events"), [verb]);
            }
        }
    }

    /// Lets the host use one object of the core group.
    fn add_object(
        &mut self,
        resource: &str,
        namespace: &Name,
        name: &Name,
        verbs: impl IntoIterator<Item = impl ToString>,
    ) {
        self.host.allow(
            &Scope::namespace(namespace.as_str()),
            &Target::new("", resource).named([name.as_str()]),
            verbs,
        );
    }

    fn roles_of(&mut self, account: Option<&ServiceAccount>) -> &mut Roles {
        let Some(account) = account else { return &mut self.host };
        let suffix = format!("{}:{}", account.namespace.as_str(), account.name.as_str());
        &mut self.accounts.entry(suffix).or_insert_with(|| (account.clone(), Roles::default())).1
    }

    /// The resource of some kinds. It adds a warning if that is a guess, or wider than the kinds.
    fn target(&mut self, kinds: &Kinds, subresource: &str) -> Target {
        let (group, plural) = match kinds {
            Kinds::All => ("*", "*".to_owned()),
            Kinds::GroupOf(member) => (member.group(), "*".to_owned()),
            Kinds::One(kind) => {
                (kind.group(), self.resource(kind).map_or_else(|| kind.likely_plural(), |known| known.plural))
            }
        };
        let warning = match kinds {
            Kinds::One(kind) if self.resource(kind).is_none() => {
                self.guessed.insert(kind.clone());
                Some(format!("{plural}.{group} is a guess from its kind: install its CRD, or pass that with --from"))
            }
            Kinds::All | Kinds::GroupOf(_) if matches!(group, "*" | "") => Some(
                "in RBAC, `*` includes Secrets and subresources, and writes to RBAC and admission kinds: only the host keeps plugins from those".to_owned(),
            ),
            _ => None,
        };
        self.warnings.extend(warning);
        Target::new(group, &(plural + subresource))
    }

    fn resource(&self, kind: &Kind) -> Option<Resource> {
        Resource::all_built_in()
            .chain(subresource::review(kind))
            .chain(self.discovered.iter().cloned())
            .find(|resource| resource.kind.same_objects(kind))
    }

    fn is_namespaced(&self, kinds: &Kinds) -> bool {
        !matches!(kinds, Kinds::One(kind) if self.resource(kind).is_some_and(|resource| !resource.namespaced))
    }
}

impl<'a> PluginUsage<'a> {
    /// Whether a subscription or a waiver has a `namespaceSelector`, for which the host watches Namespaces.
    fn selects_namespaces(&self) -> bool {
        self.subscriptions.iter().any(|spec| !spec.namespace_labels.is_empty())
            || self.settings.waivers.iter().any(|waiver| waiver.namespace_selector().is_some())
    }

    /// Whether the module imports a function that needs this verb of a rule.
    fn can_use(&self, verb: Verb, rule: &Rule) -> bool {
        let imports =
            |interface, functions: &[&str]| functions.iter().any(|function| (self.imports)(interface, function));
        let patches = || imports("writes", &["apply", "merge-patch", "json-patch", "strategic-merge-patch"]);
        match (verb, rule.subresource.as_ref().map(Subresource::as_str)) {
            (Verb::Get, None) => imports("reads", &["live"]),
            (Verb::List, None) => imports("reads", &["live-page"]),
            (Verb::Create, None) => {
                imports("writes", &["create", "apply", "record-event"]) || imports("subresources", &["review"])
            }
            (Verb::Patch, None) => patches() || imports("writes", &["record-event"]),
            // Some clusters require it of whoever sets an object's owners.
            (Verb::Delete, None) => patches() || imports("writes", &["delete"]),
            (Verb::Get, Some(_)) => imports("subresources", &["get", "read-log"]),
            (Verb::Create, Some(_)) => imports("subresources", &["create"]),
            (Verb::Update, Some(_)) => imports("subresources", &["update"]),
            (Verb::Patch, Some(name)) => patches() || name == STATUS && imports("writes", &["merge-status"]),
            (Verb::Watch | Verb::Update | Verb::List | Verb::Delete | Verb::Mutate, _) => false,
        }
    }

    /// Whether the host gets subscribed objects from the cluster: for `still-exists`, or to read back a write.
    fn gets_as_host(&self, kinds: &Kinds) -> bool {
        let writes = |rule: &Rule| rule.kinds.overlap(kinds) && rule.verbs.iter().any(|verb| verb.writes());
        (self.imports)("events", "[method]event.still-exists")
            || (self.imports)("reads", "cached") && self.settings.allow.kubernetes.iter().any(writes)
    }

    /// Where a grant applies, on a host that may be confined to one namespace.
    fn scope_of(&self, rule: &'a Rule, is_namespaced: bool) -> Scope<'a> {
        if rule.names.as_ref().is_some_and(Vec::is_empty) {
            return Scope::nowhere();
        }
        if !is_namespaced {
            return if rule.namespaces.is_none() { Scope::Cluster } else { Scope::nowhere() };
        }
        let Some(confined) = self.authorizer.namespace.as_deref() else { return Scope::of(rule.named_namespaces()) };
        let is_included = rule.namespaces.as_ref().is_none_or(|patterns| Pattern::any(patterns, confined));
        let is_excluded = Pattern::any(&rule.exclude_namespaces, confined);
        if is_included && !is_excluded { Scope::namespace(confined) } else { Scope::nowhere() }
    }
}

/// The only names that a rule covers. It is empty if the rule has a pattern, since RBAC has none.
fn literal_names(rule: &Rule) -> Vec<&str> {
    rule.names.iter().flatten().map(Pattern::literal).collect::<Option<_>>().unwrap_or_default()
}
