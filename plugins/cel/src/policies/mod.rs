//! Follows the ValidatingAdmissionPolicies and their bindings, and audits what they match.
//!
//! Each object is evaluated as a create by the user `kubehook` in the group `system:authenticated`, and has no
//! `managedFields`. When a policy, a binding, a parameter or a Namespace changes, the objects that it covers are
//! evaluated again. A matched kind that is installed later joins within a minute.

mod catalog;
mod matching;
mod params;
mod plan;
mod policy;
mod resources;
mod selector;

use std::collections::BTreeSet;
use std::time::Duration;

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::ServedKind;

use self::catalog::{Catalog, Versions, parse_spec, spec_of};
use self::matching::Resource;
use self::policy::{Policy, shortened};
use self::resources::BindingSpec;
use crate::input::Input;
use crate::{close_subscriptions_except, grant, namespaces, split_api_version};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// The names of two subscriptions, which no subscription to a matched kind can have.
const POLICIES: &str = "cel:policies";
const BINDINGS: &str = "cel:bindings";
const KINDS: [(&str, &str); 2] =
    [(POLICIES, "ValidatingAdmissionPolicy"), (BINDINGS, "ValidatingAdmissionPolicyBinding")];
/// How often the cluster's kinds are listed, for those that a policy matches and that are installed later.
const DISCOVERY_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Policies {
    /// The catalog is `None` until the first call, and after a call that failed to update it.
    catalog: Option<Catalog>,
    /// The granted kinds, as they were last listed.
    granted: Vec<ServedKind>,
    /// The versions that every object has been evaluated with, or is queued for. They are unknown after a trap.
    evaluated: Option<Versions>,
}

impl Policies {
    pub fn open() -> Result<Self> {
        if admission::is_active() {
            return Err(Error::permanent(
                "`admission` needs `config.rules`, since the API server itself enforces ValidatingAdmissionPolicies",
            ));
        }
        if KINDS.iter().any(|(_, kind)| !coverage::may_watch(API_VERSION, kind)) {
            return Err(Error::permanent(format!(
                "it has no `config.rules`, and may not read ValidatingAdmissionPolicies and their bindings\n\
                 to evaluate those on any kind but Secrets, add {} under allow.kubernetes",
                grant("\"*\"", "\"*\"")
            )));
        }
        for (name, kind) in KINDS {
            subscriptions::subscribe(&Subscription::new(API_VERSION, kind).name(name).changes(["/spec"]))?;
        }
        if namespaces::is_granted() {
            namespaces::subscribe()?;
        }
        schedule::every("discovery", DISCOVERY_INTERVAL)?;
        Ok(Self::default())
    }

    pub fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        let subscription = event.subscription();
        if !event.is_initial() && event.cause().is_none() {
            self.on_edit(&subscription)?;
        }
        self.with_catalog(|catalog| match subscription.as_str() {
            POLICIES => {
                let findings = catalog.policies.get(&object.name()).map(Policy::own_findings);
                findings.into_iter().flatten().for_each(|finding| event.report(finding));
                Ok(())
            }
            BINDINGS => report_on_binding(event, object),
            _ => audit(catalog, &subscription, event, object),
        })
    }

    /// An object of this subscription has been created, changed or deleted.
    pub fn on_edit(&mut self, subscription: &str) -> Result<()> {
        if [POLICIES, BINDINGS].contains(&subscription) { self.follow_changes() } else { Ok(()) }
    }

    pub fn on_synced(&mut self) -> Result<()> {
        self.with_catalog(|catalog| {
            if catalog.policies.is_empty() {
                log::warn("there is no ValidatingAdmissionPolicy, so nothing is evaluated");
            }
            // A check over a cluster has no event for the cluster's own policies, so their errors have no finding.
            let problems = Vec::from_iter(catalog.policies.values().flat_map(Policy::problems));
            let is_unreported = !problems.is_empty() && !coverage::delivers_adds(POLICIES);
            if is_unreported { Err(Error::permanent(problems.join("\n"))) } else { Ok(()) }
        })?;
        if self.evaluated.is_none() {
            self.evaluated = self.catalog.as_ref().map(|catalog| catalog.versions.clone());
        }
        Ok(())
    }

    pub fn on_timer(&mut self) -> Result<()> {
        let is_idle = |catalog: &Catalog| catalog.policies.values().all(|policy| policy.bindings.is_empty());
        if self.catalog.as_ref().is_some_and(is_idle)
            || subscriptions::kinds()? == self.granted && self.catalog.is_some()
        {
            return Ok(());
        }
        self.follow_changes()
    }

    /// The subscriptions that a call opens count only if it succeeds, so a new catalog is kept only then.
    fn with_catalog(&mut self, work: impl FnOnce(&Catalog) -> Result<()>) -> Result<()> {
        if let Some(catalog) = &self.catalog {
            return work(catalog);
        }
        let catalog = self.read_catalog()?;
        work(&catalog)?;
        self.catalog = Some(catalog);
        Ok(())
    }

    fn read_catalog(&mut self) -> Result<Catalog> {
        let earlier = self.catalog.take().unwrap_or_default();
        self.granted = subscriptions::kinds()?;
        let catalog = Catalog::read(earlier, &self.granted)?;
        close_subscriptions_except(|name| {
            [POLICIES, BINDINGS, namespaces::SUBSCRIPTION].contains(&name) || catalog.needs(name)
        })?;
        Ok(catalog)
    }

    /// Has the policies that have changed evaluated again, with all that they cover or have covered.
    fn follow_changes(&mut self) -> Result<()> {
        let catalog = self.read_catalog()?;
        let none = Versions::new();
        let earlier = self.evaluated.as_ref().unwrap_or(&none);
        let versions = earlier.iter().chain(&catalog.versions);
        let mut targets = BTreeSet::new();
        for (name, version) in versions.filter(|(name, _)| earlier.get(*name) != catalog.versions.get(*name)) {
            schedule::resync(POLICIES, &Key::cluster_scoped(name))?;
            targets.extend(&version.plan.targets);
        }
        // A subscription that this call has opened is not among these, and gets adds.
        for own in subscriptions::current().iter().filter(|own| targets.contains(&own.name) && catalog.needs(&own.name))
        {
            schedule::resync_selected(&own.name, Selection::all())?;
        }
        self.evaluated = Some(catalog.versions.clone());
        self.catalog = Some(catalog);
        Ok(())
    }
}

fn audit(catalog: &Catalog, subscription: &str, event: &Event, object: &Object) -> Result<()> {
    let api_version = object.api_version();
    let (group, version) = split_api_version(&api_version);
    let plural = object.plural();
    let resource = Resource { group, version, plural: &plural, is_namespaced: Some(object.namespace().is_some()) };
    let name = object.name();
    let input = Input::new(object);
    for policy in catalog.policies.values().filter(|policy| policy.plan.targets.contains(subscription)) {
        policy.evaluate(resource, &name, &input, event)?;
    }
    input.finish()
}

fn report_on_binding(event: &Event, binding: &Object) -> Result<()> {
    let name = binding.name();
    match parse_spec(&spec_of(binding)?) {
        Ok(BindingSpec { policy_name, .. }) if cache::get(POLICIES, &Key::cluster_scoped(&policy_name))?.is_none() => {
            let message = format!("binding `{name}` names the policy `{policy_name}`, which is missing");
            event.report(Finding::warn(&shortened(&name), message));
        }
        Ok(_) => {}
        Err(why) => event.report(Finding::error(&shortened(&name), format!("binding `{name}` {why}"))),
    }
    Ok(())
}
