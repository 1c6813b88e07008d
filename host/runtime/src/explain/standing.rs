//! Says what happens to an object next, or why nothing does.

use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::grants::Verb;
use kubehook_capabilities::{CacheView, Pattern};
use kubehook_cluster::{FieldSelector, ObjectKey, PageRequest, Projection, Query, nearest};
use kubehook_informer::{Change, EventKind, Informer, ObjectStatus, ObjectWork, Skipped};

use super::document::Standing;
use super::name::ObjectName;
use crate::history::PastCall;
use crate::load::{LoadState, Version};
use crate::plugin::PluginHandle;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// A [`Standing`]'s state and reason.
type State = (&'static str, String);

pub async fn standing(
    plugin: &PluginHandle,
    version: Option<&Version>,
    name: &ObjectName,
    calls: &[PastCall],
    is_standby: bool,
) -> Vec<Standing> {
    let entry = |subscription: Option<&str>, (state, reason): State| Standing {
        subscription: subscription.map(str::to_owned),
        state: state.to_owned(),
        reason,
    };
    let mut entries = Vec::from_iter(inactivity(plugin, is_standby).map(|why| entry(None, ("inactive", why))));
    let Some(version) = version.filter(|_| !is_standby) else { return entries };
    if version.recorder.is_none() {
        entries.push(entry(
            None,
            ("inactive", "its calls are not recorded, since `limits.records` is 0 or the run is --once".to_owned()),
        ));
    }
    let views = plugin.plugin_state.caches.all();
    let mut is_subscribed = false;
    for (subscription, view) in views.iter().filter(|(_, view)| name.is_of(&view.resource)) {
        is_subscribed = true;
        let state = match name.key_in(&view.resource) {
            Some(key) => Subscribed { plugin, version, subscription, view, key: &key, calls }.state().await,
            None => ("unsubscribed", format!("a {0} is in no namespace; write {0}/NAME", view.resource.kind.name())),
        };
        entries.push(entry(Some(subscription), state));
    }
    if !is_subscribed {
        let mut kinds: Vec<_> = views.values().map(|view| view.resource.kind.name()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let hint = match nearest(&name.kind, kinds.iter().copied()) {
            Some(kind) => format!("did you mean {kind}?"),
            None => format!("the plugin watches [{}]", kinds.join(", ")),
        };
        let reason = format!("no subscription covers the kind {}; {hint}", name.kind);
        entries.push(entry(None, ("unsubscribed", reason)));
    }
    entries
}

/// Why the plugin gets no events at all.
fn inactivity(plugin: &PluginHandle, is_standby: bool) -> Option<String> {
    let status = plugin.status();
    match (&status.load, &status.pause) {
        (LoadState::Elsewhere(shard), _) => Some(format!("shard {shard} runs the plugin; ask that host")),
        (LoadState::Waiting(why) | LoadState::Failed(why), _) if status.digest.is_none() => {
            Some(format!("the plugin has not loaded: {why}"))
        }
        _ if status.digest.is_none() => Some("the plugin is loading".to_owned()),
        _ if is_standby => Some("this host is a standby, and gets no events; ask the leader".to_owned()),
        (_, Some(why)) => Some(format!("the plugin is paused: {why}")),
        _ => status.is_blocked.then(|| "the plugin gets no calls until the host's stdout is read".to_owned()),
    }
}

/// One object of a subscription's kind.
struct Subscribed<'a> {
    plugin: &'a PluginHandle,
    version: &'a Version,
    subscription: &'a Arc<str>,
    view: &'a CacheView,
    key: &'a ObjectKey,
    calls: &'a [PastCall],
}

impl Subscribed<'_> {
    async fn state(&self) -> State {
        let spec = &self.view.spec;
        if !spec.is_cached {
            return ("filtered", "the subscription is for admission alone, and gets no events".to_owned());
        }
        let status = self.plugin.queue.describe(self.subscription, self.key);
        if let Some(state) = status.as_ref().and_then(next_call) {
            return state;
        }
        let Some(informer) = self.view.informer_for(self.key) else { return ("unsubscribed", self.exclusion()) };
        if !informer.has_synced() {
            let error = informer.last_error().map(|error| format!(": {error}")).unwrap_or_default();
            return ("syncing", format!("the subscription has not listed its objects yet{error}"));
        }
        let Some(cached) = informer.get(self.key.namespace(), self.key.name()) else {
            return self.absence(informer).await;
        };
        let version = cached.version();
        let Some(status) = status else {
            return match self.version.authorizer.shard.filter(|shard| !shard.handles(self.key)) {
                Some(_) => ("unsubscribed", "another shard gets the object's events".to_owned()),
                None => {
                    ("filtered", "the subscription is only a cache for lookups, since its `events` is empty".to_owned())
                }
            };
        };
        let requeue =
            status.requeue_in.map(|delay| format!("; the plugin has asked to see it again in {}", rounded(delay)));
        let (state, reason) = match status.skipped {
            _ if status.is_given_up => {
                ("given-up", "the last call failed permanently, and is not retried until the object changes".to_owned())
            }
            Some(Skipped::ByEvents) => {
                ("filtered", format!("a filter dropped the change to version {version}: `events` has no update"))
            }
            Some(Skipped::ByChanges) => {
                let fields = spec.changes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                (
                    "filtered",
                    format!(
                        "a filter dropped the change to version {version}: nothing differs in `changes` [{fields}]"
                    ),
                )
            }
            Some(Skipped::OwnChange) => {
                ("handled", format!("version {version} is the plugin's own write, which causes no call"))
            }
            None if self.last_call().is_some() => ("handled", format!("version {version} has been handled")),
            None if !spec.events.contains(&EventKind::Add) => {
                ("filtered", "a filter dropped the add: `events` has no add".to_owned())
            }
            None => (
                "handled",
                format!("version {version} has been handled, and that call is no longer kept (`limits.records`)"),
            ),
        };
        (state, reason + &requeue.unwrap_or_default())
    }

    fn last_call(&self) -> Option<&PastCall> {
        self.calls.iter().rfind(|call| {
            call.input.subject().is_some_and(|subject| {
                subject.subscription == *self.subscription && subject.event.object.key() == self.key
            })
        })
    }

    /// Why the subscription would not hold an object of this key.
    fn exclusion(&self) -> String {
        let spec = &self.view.spec;
        let authorizer = &self.version.authorizer;
        let namespace = self.key.namespace().unwrap_or_default();
        let list = |patterns: &[Pattern]| patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let is_namespaced = self.view.resource.namespaced;
        let why = if is_namespaced && spec.exclude_namespaces.iter().any(|pattern| pattern.matches(namespace)) {
            format!("its namespace is in `excludeNamespaces` [{}]", list(&spec.exclude_namespaces))
        } else if is_namespaced && !spec.covers(namespace) {
            format!("its namespace is not in `namespaces` [{}]", list(&spec.namespaces))
        } else if let Some(confined) = authorizer.namespace.as_ref().filter(|own| is_namespaced && *own != namespace) {
            format!("the host is confined to the namespace {confined}")
        } else if let Some(shard) = authorizer.shard.filter(|shard| is_namespaced && !shard.owns(namespace)) {
            format!("shard {} has its namespace", shard.owner_of(namespace))
        } else if self.view.namespaces.as_ref().is_some_and(|selected| !selected.key_filter()(self.key)) {
            format!("its Namespace does not match the `namespaceSelector` {}", spec.namespace_labels)
        } else if self.view.admitted.as_ref().is_some_and(|admitted| !admitted.read().contains(self.key)) {
            "the plugin has not admitted it".to_owned()
        } else if spec.finalizer && !authorizer.allows(Verb::Patch, &spec.kind, None, self.key) {
            "its finalizer needs a grant to patch it".to_owned()
        } else {
            "the plugin has no grant to list and watch it".to_owned()
        };
        format!("the subscription does not cover the object: {why}")
    }

    /// Why the cache has no such object.
    async fn absence(&self, informer: &Informer) -> State {
        let spec = &self.view.spec;
        let selectors = [("labelSelector", spec.labels.to_string()), ("fieldSelector", spec.fields.to_string())];
        let selectors =
            selectors.iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| format!("the `{key}` {text}"));
        let selectors = selectors.collect::<Vec<_>>().join(" and ");
        let missed_delete = self.last_call().and_then(|call| call.input.subject()).is_some_and(|subject| {
            !matches!(subject.event.change, Change::Delete { .. }) && !spec.events.contains(&EventKind::Delete)
        });
        match self.exists().await {
            Some(true) if !selectors.is_empty() => {
                ("unsubscribed", format!("the subscription does not cover the object: it does not match {selectors}"))
            }
            Some(true) => {
                let error = informer.last_error().map(|error| format!(": {error}")).unwrap_or_default();
                ("syncing", format!("the object exists, and the watch has not reported it yet{error}"))
            }
            _ if missed_delete => ("filtered", "a filter dropped the delete: `events` has no delete".to_owned()),
            None if !selectors.is_empty() => {
                ("absent", format!("the object does not exist, or does not match {selectors}"))
            }
            _ => ("absent", "the object does not exist".to_owned()),
        }
    }

    /// Asks the cluster with a list, since a subscription has that right and may lack `get`.
    async fn exists(&self) -> Option<bool> {
        let query = Query {
            namespace: self.key.namespace().map(str::to_owned),
            fields: FieldSelector::name(self.key.name()),
            projection: Projection::metadata_only(),
            ..Query::all(Arc::clone(&self.view.resource))
        };
        let source = self.version.program.as_ref()?.context.informers.source();
        let page =
            tokio::time::timeout(LOOKUP_TIMEOUT, source.list(&query, PageRequest { limit: 1, after: None })).await;
        Some(!page.ok()?.ok()?.objects.is_empty())
    }
}

fn next_call(status: &ObjectStatus) -> Option<State> {
    let attempt = status.failures + 1;
    Some(match status.work? {
        ObjectWork::Queued => ("queued", "a call for the object is still queued".to_owned()),
        ObjectWork::Running => ("running", format!("a call for the object is running, as attempt {attempt}")),
        ObjectWork::RetryIn(delay) => {
            ("retrying", format!("the next retry is in {}, as attempt {attempt}", rounded(delay)))
        }
    })
}

fn rounded(delay: Duration) -> String {
    let whole = match delay.as_secs() {
        0 => Duration::from_millis(delay.subsec_millis().into()),
        seconds => Duration::from_secs(seconds),
    };
    humantime::format_duration(whole).to_string()
}
