//! The `reads` interface: gets and lists, from a cache or from the cluster.

use kubehook_cluster::{FieldSelector, LabelSelector, Object, ObjectKey, PageRequest, Projection, Query};
use serde::Deserialize;
use wasmtime::component::Resource;

use crate::InstanceContext;
use crate::bindings::kubehook::plugin::{reads, types};
use crate::caches::ListFilter;
use crate::grants::Verb;
use crate::host_state::{HostResult, HostState};
use crate::page_tokens::ListPosition;
use crate::problem::{self, Problem};
use crate::write_tracker::Known;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const DEFAULT_PAGE: usize = 250;
const LARGEST_PAGE: usize = 1000;

/// One page of objects, and the token for the next page.
type Page = (Vec<Object>, Option<String>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selection {
    namespace: Option<String>,
    label_selector: LabelSelector,
    field_selector: FieldSelector,
    index: Option<String>,
    value: Option<String>,
    limit: Option<usize>,
}

impl Selection {
    pub fn parse(json: &str) -> Result<Self, Problem> {
        let selection: Self = problem::parse("selection", json)?;
        selection.namespace.as_deref().map_or(Ok(()), problem::check_name)?;
        if !(1..=LARGEST_PAGE).contains(&selection.limit()) {
            return Err(Problem::invalid(format!("a page's limit must be from 1 to {LARGEST_PAGE}")));
        }
        if selection.index.is_some() != selection.value.is_some() {
            return Err(Problem::invalid("a selection needs both `index` and `value`, or neither"));
        }
        Ok(selection)
    }

    pub fn to_list_filter(&self) -> Result<ListFilter<'_>, Problem> {
        if !self.field_selector.is_empty() {
            return Err(Problem::invalid("a cache takes no `fieldSelector`; declare an index on that field"));
        }
        let index = self.index.as_deref().zip(self.value.as_deref());
        Ok(ListFilter { namespace: self.namespace.as_deref(), labels: Some(&self.label_selector), index })
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE)
    }
}

impl reads::Host for HostState {
    fn cluster_url(&mut self) -> wasmtime::Result<String> {
        let url = || Ok(self.context.informers.source().url().trim_end_matches('/').to_owned());
        Ok(self.recorder.read(|| "get the cluster's URL".to_owned()).answer_now(url).unwrap_or_default())
    }

    async fn cached(&mut self, subscription: String, key: types::Key) -> HostResult<Option<Resource<Object>>> {
        let step = self.recorder.read(|| format!("get {} from {subscription}", problem::key_text(&key)));
        let found = step.answer(self.get_cached(&subscription, &key)).await;
        self.reply_with_object(found)
    }

    fn cached_page(
        &mut self,
        subscription: String,
        selection: String,
        after: Option<String>,
    ) -> HostResult<reads::Page> {
        let step = self.recorder.read(|| list_question(&subscription, &selection, after.as_deref()));
        let page = step.answer_now(|| self.list_cached(&subscription, &selection, after.as_deref()));
        self.reply_with_page(page)
    }

    async fn live(&mut self, target: types::Target) -> HostResult<Option<Resource<Object>>> {
        self.note_unwatched_read();
        let step = self.recorder.read(|| format!("get {}/{}", target.kind, problem::key_text(&target.key)));
        let found = step.answer(self.get_live(&target)).await;
        self.reply_with_object(found)
    }

    async fn live_page(
        &mut self,
        api_version: String,
        kind: String,
        selection: String,
        after: Option<String>,
    ) -> HostResult<reads::Page> {
        self.note_unwatched_read();
        let step = self.recorder.read(|| list_question(&format!("{api_version} {kind}"), &selection, after.as_deref()));
        let page = step.answer(self.list_live(&api_version, &kind, &selection, after.as_deref())).await;
        self.reply_with_page(page)
    }
}

fn list_question(what: &str, selection: &str, after: Option<&str>) -> String {
    let after = after.map(|token| format!(" after {token}")).unwrap_or_default();
    format!("list {what}{}{after}", problem::options_text(selection))
}

impl HostState {
    async fn get_cached(&mut self, subscription: &str, key: &types::Key) -> Result<Option<Object>, Problem> {
        self.check_setup_is_over()?;
        let plugin_state = &self.context.plugin_state;
        let Some(key) = problem::possible_key(key) else {
            if let Some(dependent) = &self.dependent {
                // The empty name matches no change, but a lookup that fails is repeated once the cache has synced.
                plugin_state.lookups.record_get(dependent, subscription, &ObjectKey::new(None, ""));
            }
            return plugin_state.caches.synced(subscription).map(|_| None);
        };
        self.context.authorizer.check_cached(key.namespace()).map_err(Problem::invalid)?;
        if let Some(dependent) = &self.dependent {
            plugin_state.lookups.record_get(dependent, subscription, &key);
        }
        let view = plugin_state.caches.synced(subscription)?;
        let Some(informer) = view.informer_for(&key) else { return Ok(None) };
        if !plugin_state.write_tracker.lock().is_ahead_of(informer, &key) {
            return Ok(informer.get(key.namespace(), key.name()));
        }
        // The cache lags behind the plugin's own write, so take that write's result, or else read from the cluster.
        let query = informer.query();
        let written = plugin_state.write_tracker.lock().last_written(&query.resource.kind, &key).cloned();
        let live = match written.filter(|_| !query.projection.managed_fields) {
            Some(written) => Some(written),
            None => {
                // A field selector may test a field that the subscription does not keep, so it needs the whole object.
                let keep = query.projection.keep.clone().filter(|_| query.fields.is_empty());
                let projection = Projection { keep, ..query.projection };
                self.context.informers.source().get(&query.resource, &key, &projection).await?
            }
        };
        let held = live.filter(|object| query.selects(object));
        held.map(|object| query.decoder().decode(object.json()).map_err(Problem::unavailable)).transpose()
    }

    fn list_cached(&self, subscription: &str, selection: &str, after: Option<&str>) -> Result<Page, Problem> {
        self.check_setup_is_over()?;
        let plugin_state = &self.context.plugin_state;
        let selection = Selection::parse(selection)?;
        self.context.authorizer.check_cached(selection.namespace.as_deref()).map_err(Problem::invalid)?;
        let filter = selection.to_list_filter()?;
        if let Some(dependent) = &self.dependent {
            plugin_state.lookups.record_list(dependent, subscription, &filter);
        }
        let view = plugin_state.caches.synced(subscription)?;
        let after = after.map(|token| match token.split_once('/') {
            Some((namespace, name)) => ObjectKey::new(Some(namespace), name),
            None => ObjectKey::new(None, token),
        });
        let objects = view.page(&filter, after.as_ref(), selection.limit())?;
        let next = objects.last().filter(|_| objects.len() == selection.limit()).map(|last| last.key().to_string());
        Ok((objects, next))
    }

    async fn get_live(&mut self, target: &types::Target) -> Result<Option<Object>, Problem> {
        self.check_may_send()?;
        let kind = problem::kind(&target.api_version, &target.kind)?;
        let key = match problem::key(&target.key) {
            Ok(key) => key,
            // RBAC's kinds allow some names that the host does not send, such as `a..b`. A miss could be untrue.
            Err(refusal) if kind.group() == RBAC_GROUP && problem::possible_key(&target.key).is_some() => {
                return Err(refusal);
            }
            Err(_) => return Ok(None),
        };
        self.context.authorizer.check(Verb::Get, &kind, None, &key).map_err(Problem::forbidden)?;
        let resource = self.resolve_scoped(&kind, key.namespace()).await?;
        if self.context.is_replay()
            && let Known::Present(object, projection) = self.context.plugin_state.last_known(&kind, &key)
            && projection == Projection::default()
        {
            return Ok(Some(object));
        }
        Ok(self.context.writer.get(&resource, &key, &Projection::default()).await?)
    }

    async fn list_live(
        &mut self,
        api_version: &str,
        kind: &str,
        selection: &str,
        after: Option<&str>,
    ) -> Result<Page, Problem> {
        self.check_may_send()?;
        let kind = problem::kind(api_version, kind)?;
        let selection = Selection::parse(selection)?;
        if selection.index.is_some() {
            return Err(Problem::invalid("only a cache has indexes"));
        }
        let limit = selection.limit();
        let requested_namespace = selection.namespace;
        self.context
            .authorizer
            .check_kind(Verb::List, &kind, requested_namespace.as_deref())
            .map_err(Problem::forbidden)?;
        let resource = self.context.resolve(&kind).await.map_err(|error| self.resolve_failed(error))?;
        let InstanceContext { authorizer, plugin_state, writer, .. } = &self.context;
        // Namespaces that a grant names are listed one by one, which needs no cluster-wide rights.
        let named = match (resource.namespaced, requested_namespace) {
            (true, Some(namespace)) => Some([namespace].into()),
            (true, None) => authorizer.named_namespaces(Verb::List, &kind),
            (false, Some(_)) => return Err(Problem::invalid(format!("a {} is in no namespace", kind.name()))),
            (false, None) => {
                authorizer.check_outside_namespaces(Verb::List, &kind).map_err(Problem::forbidden)?;
                None
            }
        };
        let start = || ListPosition { namespace: named.iter().flatten().next().cloned(), after: None };
        let position = after.map_or_else(|| Ok(start()), |token| plugin_state.page_tokens.lock().get(token))?;
        let is_granted =
            named.as_ref().is_none_or(|named| position.namespace.as_ref().is_some_and(|own| named.contains(own)));

        let query = Query {
            namespace: position.namespace,
            labels: selection.label_selector,
            fields: selection.field_selector,
            ..Query::all(resource)
        };
        let request = PageRequest { limit, after: position.after.as_deref() };
        let mut page = if is_granted { writer.list(&query, request).await? } else { Default::default() };
        page.objects.retain(|object| authorizer.allows(Verb::List, &kind, None, object.key()));
        let later = named.into_iter().flatten().map(Some).find(|other| *other > query.namespace);
        let next = match page.next {
            None => later.map(|namespace| ListPosition { namespace, after: None }),
            after => Some(ListPosition { namespace: query.namespace, after }),
        };
        Ok((page.objects, plugin_state.page_tokens.lock().advance(after, next)))
    }

    fn reply_with_object(&mut self, found: Result<Option<Object>, Problem>) -> HostResult<Option<Resource<Object>>> {
        found.iter().flatten().for_each(|object| self.note_given(object));
        Ok(match self.reply(found)? {
            Ok(found) => Ok(found.map(|object| self.handles.push(object)).transpose()?),
            Err(problem) => Err(problem),
        })
    }

    fn reply_with_page(&mut self, page: Result<Page, Problem>) -> HostResult<reads::Page> {
        page.iter().flat_map(|(objects, _)| objects).for_each(|object| self.note_given(object));
        Ok(match self.reply(page)? {
            Ok((objects, next)) => {
                let objects = objects.into_iter().map(|object| self.handles.push(object)).collect::<Result<_, _>>()?;
                Ok(reads::Page { objects, next })
            }
            Err(problem) => Err(problem),
        })
    }
}
