//! The `subscriptions` interface: a plugin's own subscriptions, and those that it opens at run time.

use std::collections::BTreeMap;

use kubehook_cluster::{Kind, Resource};
use kubehook_informer::Informer;

use crate::bindings::kubehook::plugin::{subscriptions, types};
use crate::grants::{Verb, WATCH_VERBS};
use crate::host_state::{CallKind, HostResult, HostState};
use crate::problem::{self, Problem};
use crate::subscription::{MAX_SUBSCRIPTIONS, SubscriptionEntry};
use crate::{Pattern, SubscriptionChange, SubscriptionRequest, SubscriptionSpec, namespace_informer};

const MAX_ADMITTED: usize = 100_000;
const MAX_JSON_BYTES: usize = 64 << 10;

impl subscriptions::Host for HostState {
    fn current(&mut self) -> wasmtime::Result<Vec<subscriptions::SubscriptionInfo>> {
        let current = self.current_subscriptions();
        Ok(self.recorder.read(|| "list the subscriptions".to_owned()).answer_now(|| Ok(current)).unwrap_or_default())
    }

    fn mark_default_finalize(&mut self) -> wasmtime::Result<()> {
        Ok(())
    }

    fn has_default_finalize(&mut self) -> wasmtime::Result<bool> {
        Ok(self.has_default_finalize)
    }

    async fn kinds(&mut self) -> HostResult<Vec<subscriptions::ServedKind>> {
        let kinds = self.recorder.read(|| "list the kinds".to_owned()).answer(self.granted_kinds()).await;
        self.reply(kinds)
    }

    async fn subscribe(&mut self, json: String, filtered: bool) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("subscribe{}", problem::options_text(&json)));
        let opened = match step.is_replay() {
            true => step.answer_now(|| Ok(())),
            false => step.end(self.open_subscription(&json, filtered).await),
        };
        self.reply(opened)
    }

    fn unsubscribe(&mut self, name: String) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("unsubscribe from {name}"));
        let closed = step.request_now(|| self.close_subscription(name));
        self.reply(closed)
    }

    fn admit(&mut self, name: String, keys: Vec<types::Key>) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("admit {} to {name}", first_keys(&keys)));
        let admitted = step.request_now(|| self.set_admitted(name, &keys, true));
        self.reply(admitted)
    }

    fn dismiss(&mut self, name: String, keys: Vec<types::Key>) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("dismiss {} from {name}", first_keys(&keys)));
        let dismissed = step.request_now(|| self.set_admitted(name, &keys, false));
        self.reply(dismissed)
    }
}

fn first_keys(keys: &[types::Key]) -> String {
    const SHOWN: usize = 10;
    let more = (keys.len() > SHOWN).then(|| format!("{} more", keys.len() - SHOWN));
    keys.iter().take(SHOWN).map(problem::key_text).chain(more).collect::<Vec<_>>().join(", ")
}

fn describe(
    name: &str,
    spec: &SubscriptionSpec,
    resource: Option<&Resource>,
    dynamic: bool,
) -> subscriptions::SubscriptionInfo {
    subscriptions::SubscriptionInfo {
        name: name.to_owned(),
        api_version: spec.kind.api_version().to_owned(),
        kind: spec.kind.name().to_owned(),
        plural: resource.map(|resource| resource.plural.clone()),
        namespaced: resource.map(|resource| resource.namespaced),
        finalizer: spec.finalizer,
        dynamic,
    }
}

impl HostState {
    fn current_subscriptions(&self) -> Vec<subscriptions::SubscriptionInfo> {
        let declared = &self.context.subscriptions;
        let views = self.context.plugin_state.caches.all();
        // During setup, the views may be those of the version that this one is to replace.
        let has_own_views = !matches!(self.call, CallKind::Setup);

        let mut current = Vec::new();
        for spec in declared.iter() {
            let view = views.iter().find(|(_, view)| has_own_views && !view.is_dynamic && view.spec.name == spec.name);
            current.push(match view {
                Some((name, view)) => describe(name, spec, Some(&view.resource), false),
                None => describe(&spec.name, spec, None, false),
            });
        }
        for (name, view) in views.iter().filter(|(_, view)| view.is_dynamic) {
            if !declared.iter().any(|spec| *spec.name == **name) {
                current.push(describe(name, &view.spec, has_own_views.then_some(&view.resource), true));
            }
        }
        current
    }

    async fn granted_kinds(&mut self) -> Result<Vec<subscriptions::ServedKind>, Problem> {
        let authorizer = &self.context.authorizer;
        if authorizer.own.grants.kubernetes.is_empty() {
            let path = authorizer.settings_path.display();
            return Err(Problem::forbidden(format!(
                "may not list the cluster's kinds\nallow.kubernetes in {path} grants none"
            )));
        }
        let served = self.context.informers.source().kinds().await?.into_iter().map(|resource| {
            // A grant for some namespaces reaches nothing of a cluster-scoped kind.
            let is_granted = |verb: &Verb| match resource.namespaced {
                true => authorizer.allows_kind(*verb, &resource.kind, None),
                false => authorizer.check_outside_namespaces(*verb, &resource.kind).is_ok(),
            };
            subscriptions::ServedKind {
                granted: Verb::ALL.into_iter().filter(is_granted).map(|verb| verb.to_string()).collect(),
                api_version: resource.kind.api_version().to_owned(),
                kind: resource.kind.name().to_owned(),
                plural: resource.plural,
                namespaced: resource.namespaced,
            }
        });
        Ok(served.filter(|kind| !kind.granted.is_empty()).collect())
    }

    async fn open_subscription(&mut self, json: &str, filtered: bool) -> Result<(), Problem> {
        if self.context.is_for_admission && !matches!(self.call, CallKind::Setup) {
            return Err(Problem::forbidden("at admission a plugin cannot subscribe".to_owned()));
        }
        if json.len() > MAX_JSON_BYTES {
            return Err(Problem::invalid(format!("a subscription cannot be larger than {} KiB", MAX_JSON_BYTES >> 10)));
        }
        let mut spec =
            problem::parse::<SubscriptionEntry>("subscription", json)?.into_spec().map_err(Problem::invalid)?;
        spec.is_named = true;
        self.check_dynamic(&spec.name)?;
        if spec.finalizer {
            return Err(Problem::invalid("only a subscription in the manifest or the settings can have a finalizer"));
        }
        if !spec.owns.is_empty() {
            return Err(Problem::invalid("only a subscription in the manifest or the settings can have `owns`"));
        }
        if !spec.is_cached {
            return Err(Problem::invalid(
                "only a subscription in the manifest or the settings can be for admission alone",
            ));
        }
        for namespace in spec.namespaces.iter().map(Pattern::literal).chain([None]) {
            let check = |verb: &Verb| self.context.authorizer.check_kind(*verb, &spec.kind, namespace);
            WATCH_VERBS.iter().try_for_each(check).map_err(Problem::forbidden)?;
        }
        let caches = &self.context.plugin_state.caches;
        let opening = self.effects.subscriptions.keys().filter(|name| caches.get(name).is_none()).count();
        if caches.get(&spec.name).is_none() && caches.count() + opening >= MAX_SUBSCRIPTIONS {
            return Err(Problem::invalid(format!("a plugin cannot have more than {MAX_SUBSCRIPTIONS} subscriptions")));
        }
        let resource = self.context.informers.resolve(&spec.kind).await.map_err(|error| self.resolve_failed(error))?;
        spec.check_scope(&resource).map_err(Problem::invalid)?;
        if !resource.namespaced {
            let check = |verb: &Verb| self.context.authorizer.check_outside_namespaces(*verb, &spec.kind);
            WATCH_VERBS.iter().try_for_each(check).map_err(Problem::forbidden)?;
        }
        let namespaces = if spec.namespace_labels.is_empty() { None } else { Some(self.sync_namespaces().await?) };
        let change = self.effects.subscriptions.entry(spec.name.clone()).or_default();
        change.opened = Some(SubscriptionRequest { spec, resource, filtered, namespaces });
        Ok(())
    }

    fn close_subscription(&mut self, name: String) -> Result<(), Problem> {
        self.check_dynamic(&name)?;
        self.effects.subscriptions.remove(&name);
        if self.context.plugin_state.caches.get(&name).is_some() {
            self.effects
                .subscriptions
                .insert(name, SubscriptionChange { closed: true, ..SubscriptionChange::default() });
        }
        Ok(())
    }

    /// A `namespaceSelector` watches Namespaces, so at run time it needs the grant that a subscription to them does.
    async fn sync_namespaces(&mut self) -> Result<Informer, Problem> {
        let authorizer = &self.context.authorizer;
        let kind = Kind::new("v1", "Namespace").map_err(Problem::invalid)?;
        let check = |verb: &Verb| authorizer.check_outside_namespaces(*verb, &kind);
        WATCH_VERBS.iter().try_for_each(check).map_err(Problem::forbidden)?;
        let informer = namespace_informer(&self.context.informers, authorizer.namespace.as_deref())?;
        informer.sync_or_error(None).await?;
        Ok(informer)
    }

    fn check_dynamic(&self, name: &str) -> Result<(), Problem> {
        match self.context.plugin_state.caches.get(name) {
            Some(view) if !view.is_dynamic => Err(Problem::invalid(format!(
                "subscription `{name}` is in the manifest or the settings, so only they can change it"
            ))),
            _ => Ok(()),
        }
    }

    fn set_admitted(&mut self, name: String, keys: &[types::Key], admit: bool) -> Result<(), Problem> {
        let keys =
            keys.iter().map(|key| Ok((problem::key(key)?, admit))).collect::<Result<BTreeMap<_, _>, Problem>>()?;
        let view = self.context.plugin_state.caches.get(&name);
        let pending = self.effects.subscriptions.get(&name);
        let admitted_count = view.and_then(|view| Some(view.admitted.as_ref()?.read().len()));
        let is_filtered = match pending {
            Some(SubscriptionChange { opened: Some(opening), .. }) => opening.filtered,
            Some(SubscriptionChange { closed: true, .. }) => false,
            _ => admitted_count.is_some(),
        };
        if !is_filtered {
            return Err(Problem::invalid(format!("there is no filtered subscription `{name}`")));
        }
        if admitted_count.filter(|_| admit).unwrap_or(0) + pending.map_or(0, |pending| pending.keys.len()) + keys.len()
            > MAX_ADMITTED
        {
            return Err(Problem::invalid(format!(
                "a filtered subscription cannot hold more than {MAX_ADMITTED} objects"
            )));
        }
        self.effects.subscriptions.entry(name).or_default().keys.extend(keys);
        Ok(())
    }
}
