//! Subscribes to what a policy matches, and says what of that cannot be watched.

use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::ServedKind;

use super::matching::{ANY, Resource, ResourceRule, lists};
use super::params::ParamCache;
use super::resources::{BindingSpec, ParamKind, PolicySpec};
use crate::{EVALUATED, grant, split_api_version};

/// No grant names this kind, so only one for a whole group allows it.
const UNNAMED_KIND: &str = "KindThatNoGrantNames";

/// The API server exempts these from its policies, so that a policy cannot lock itself in.
const EXEMPT: [&str; 4] = [
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "mutatingadmissionpolicies",
    "mutatingadmissionpolicybindings",
];

/// What is watched for one policy.
#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    /// The names of the subscriptions whose objects the policy evaluates.
    pub targets: BTreeSet<String>,
    /// The cache of the policy's `paramKind`, or why there is none.
    pub params: Option<Result<ParamCache, String>>,
    /// What the policy matches and the plugin may not watch, each with the way out.
    pub gaps: BTreeSet<String>,
    /// The resources that the policy names and the cluster does not serve.
    pub unserved: BTreeSet<String>,
}

/// Opens each subscription once, for any number of policies.
pub struct Planner<'a> {
    served: Vec<&'a ServedKind>,
    open: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    pub fn new(granted: &'a [ServedKind]) -> Self {
        let is_watchable =
            |kind: &&ServedKind| [Verb::List, Verb::Watch].iter().all(|verb| kind.granted.contains(verb));
        let open = subscriptions::current().into_iter().map(|own| own.name).collect();
        Self { served: granted.iter().filter(is_watchable).collect(), open }
    }

    pub fn plan(&mut self, policy: &PolicySpec, bindings: &[&BindingSpec]) -> Result<Plan> {
        let mut plan = Plan::default();
        if bindings.is_empty() {
            return Ok(plan);
        }
        let is_wanted = |resource: Resource<'_>| {
            let is_exempt = resource.group == "admissionregistration.k8s.io" && EXEMPT.contains(&resource.plural);
            let is_bound = bindings.iter().any(|binding| binding.match_resources.covers(resource, None));
            !is_exempt && is_bound && policy.match_constraints.covers(resource, None)
        };
        let rules = &policy.match_constraints.resource_rules;
        for kind in self.served.clone() {
            let preferred = resource_of(kind);
            let listed =
                Vec::from_iter(rules.iter().filter(|rule| rule.covers(preferred)).flat_map(|rule| &rule.api_versions));
            // An expression is written for a version that its rule lists.
            let has_preferred = listed.iter().any(|version| *version == ANY || *version == preferred.version);
            let versions =
                if has_preferred { vec![preferred.version] } else { listed.into_iter().map(String::as_str).collect() };
            let wanted = versions.into_iter().filter(|version| is_wanted(Resource { version, ..preferred }));
            self.watch_first_served(kind, wanted, &mut plan)?;
        }
        for rule in rules {
            self.note_unwatched(rule, &is_wanted, &mut plan);
        }
        if bindings.iter().any(|binding| binding.param_ref.is_some()) {
            plan.params = policy.param_kind.as_ref().map(|kind| self.watch_params(kind, &mut plan)).transpose()?;
        }
        Ok(plan)
    }

    fn watch_first_served<'v>(
        &mut self,
        kind: &ServedKind,
        versions: impl Iterator<Item = &'v str>,
        plan: &mut Plan,
    ) -> Result<()> {
        let mut unserved = Vec::new();
        for version in versions {
            let api_version = api_version_of(resource_of(kind).group, version);
            let name = format!("{api_version}/{}", kind.kind);
            match self.subscribe(&name, &Subscription::new(&api_version, &kind.kind).name(&name).events(EVALUATED)) {
                Ok(()) => plan.targets.insert(name),
                Err(Problem::NotFound(_)) => {
                    unserved.push(format!("{} of {api_version}", kind.plural));
                    continue;
                }
                Err(problem @ Problem::Unavailable(_)) => return Err(problem.into()),
                Err(problem) => {
                    plan.gaps.insert(format!("it matches {}, which cannot be watched: {problem}", kind.kind))
                }
            };
            return Ok(());
        }
        plan.unserved.extend(unserved);
        Ok(())
    }

    /// The host lists only granted kinds. So a resource that is not among them is unserved only if its whole group is granted.
    fn note_unwatched(&self, rule: &ResourceRule, is_wanted: &impl Fn(Resource<'_>) -> bool, plan: &mut Plan) {
        let version = rule.api_versions.iter().find(|version| *version != ANY).map_or("v1", String::as_str);
        let secrets = Resource { group: "", version: "v1", plural: "secrets", is_namespaced: Some(true) };
        if rule.covers(secrets) && is_wanted(secrets) && !coverage::may_watch("v1", "Secret") {
            let way_out = format!("add {} under allow.kubernetes", grant("v1", "Secret"));
            plan.gaps.insert(format!("it matches Secrets, which are not granted; {way_out}"));
        }
        for (group, plural) in
            rule.api_groups.iter().flat_map(|group| rule.created_resources().map(move |plural| (group, plural)))
        {
            let is_listed = |kind: &&ServedKind| {
                kind.plural == plural && lists(std::slice::from_ref(group), resource_of(kind).group)
            };
            let is_settled = self.served.iter().any(is_listed) || plural == secrets.plural && rule.covers(secrets);
            let is_named = group != ANY && plural != ANY;
            if is_settled || is_named && !is_wanted(Resource { group, version, plural, is_namespaced: None }) {
                continue;
            }
            let api_version = if group == ANY { "\"*\"".to_owned() } else { api_version_of(group, version) };
            let probed_version = if group == ANY { "group.that.no.grant.names/v1" } else { &api_version };
            let what = format!("{} of {api_version}", if plural == ANY { "every resource" } else { plural });
            if !coverage::may_watch(probed_version, UNNAMED_KIND) {
                let way_out = format!("add its kind, or {}, under allow.kubernetes", grant(&api_version, "\"*\""));
                plan.gaps.insert(format!("it matches {what}, which is not granted or not served; {way_out}"));
            } else if plural != ANY {
                plan.unserved.insert(what);
            }
        }
    }

    fn watch_params(&mut self, kind: &ParamKind, plan: &mut Plan) -> Result<Result<ParamCache, String>> {
        let ParamKind { api_version, kind: name } = kind;
        let unknown = |why: &str| Ok(Err(format!("its parameters are of {api_version} {name}, which {why}")));
        if !coverage::may_watch(api_version, name) {
            return unknown(&format!("is not granted; add {} under allow.kubernetes", grant(api_version, name)));
        }
        let group = split_api_version(api_version).0;
        let served = self.served.iter().find(|served| served.kind == *name && resource_of(served).group == group);
        let Some(is_namespaced) = served.map(|served| served.namespaced) else {
            plan.unserved.insert(format!("{name} of {api_version}"));
            return unknown("is not served");
        };
        let subscription = kind.subscription_name();
        match self.subscribe(&subscription, &kind.subscription()) {
            Ok(()) => Ok(Ok(ParamCache { subscription, is_namespaced })),
            Err(problem @ Problem::Unavailable(_)) => Err(problem.into()),
            Err(problem) => unknown(&format!("cannot be watched: {problem}")),
        }
    }

    fn subscribe(&mut self, name: &str, subscription: &Subscription) -> Result<(), Problem> {
        if !self.open.contains(name) {
            subscriptions::subscribe(subscription)?;
            self.open.insert(name.to_owned());
        }
        Ok(())
    }
}

fn resource_of(kind: &ServedKind) -> Resource<'_> {
    let (group, version) = split_api_version(&kind.api_version);
    Resource { group, version, plural: &kind.plural, is_namespaced: Some(kind.namespaced) }
}

fn api_version_of(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}
