use kubehook_cluster::{FieldSelector, LabelSelector, Object, ObjectKey, PageRequest, Projection, Query};
use serde::Deserialize;
use wasmtime::component::Resource;

use super::{Answer, Host};
use crate::InstanceContext;
use crate::bindings::kubehook::plugin::{reads, types};
use crate::caches::ListFilter;
use crate::grants::Verb;
use crate::page_tokens::ListPosition;
use crate::problem::{self, Problem};

const DEFAULT_PAGE: usize = 250;
const LARGEST_PAGE: usize = 1000;

/// Some objects, and the token for those after them.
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

    pub fn in_cache(&self) -> Result<ListFilter<'_>, Problem> {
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

impl reads::Host for Host {
    fn cluster_url(&mut self) -> wasmtime::Result<String> {
        Ok(self.context.informers.source().url().trim_end_matches('/').to_owned())
    }

    async fn cached(&mut self, subscription: String, key: types::Key) -> Answer<Option<Resource<Object>>> {
        let found = self.get_cached(&subscription, &key).await;
        self.hand_one(found)
    }

    fn cached_page(&mut self, subscription: String, selection: String, after: Option<String>) -> Answer<reads::Page> {
        let page = self.list_cached(&subscription, &selection, after.as_deref());
        self.hand_page(page)
    }

    async fn live(&mut self, target: types::Target) -> Answer<Option<Resource<Object>>> {
        let found = self.get_live(&target).await;
        self.hand_one(found)
    }

    async fn live_page(
        &mut self,
        api_version: String,
        kind: String,
        selection: String,
        after: Option<String>,
    ) -> Answer<reads::Page> {
        let page = self.list_live(&api_version, &kind, &selection, after.as_deref()).await;
        self.hand_page(page)
    }
}

impl Host {
    async fn get_cached(&mut self, subscription: &str, key: &types::Key) -> Result<Option<Object>, Problem> {
        self.check_started()?;
        let (plugin_state, key) = (&self.context.plugin_state, problem::key(key)?);
        self.context.authorizer.check_cached(key.namespace()).map_err(Problem::invalid)?;
        plugin_state.lookups.note_get(subscription, &key);
        let view = plugin_state.caches.synced(subscription)?;
        let Some(informer) = view.informer_for(&key) else { return Ok(None) };
        if !plugin_state.write_tracker.lock().is_ahead_of(informer, &key) {
            return Ok(informer.get(key.namespace(), key.name()));
        }
        // A field selector may test what the subscription does not keep.
        let query = informer.query();
        let keep = query.projection.keep.clone().filter(|_| query.fields.is_empty());
        let projection = Projection { keep, ..query.projection };
        let live = self.context.informers.source().get(&query.resource, &key, &projection).await?;
        let held = live.filter(|object| query.selects(object));
        held.map(|object| query.decoder().decode(object.json()).map_err(Problem::unavailable)).transpose()
    }

    fn list_cached(&self, subscription: &str, selection: &str, after: Option<&str>) -> Result<Page, Problem> {
        self.check_started()?;
        let (plugin_state, selection) = (&self.context.plugin_state, Selection::parse(selection)?);
        self.context.authorizer.check_cached(selection.namespace.as_deref()).map_err(Problem::invalid)?;
        plugin_state.lookups.note_list(subscription, &selection.in_cache()?);
        let view = plugin_state.caches.synced(subscription)?;
        let after = after.map(|token| match token.split_once('/') {
            Some((namespace, name)) => ObjectKey::new(Some(namespace), name),
            None => ObjectKey::new(None, token),
        });
        let objects = view.page(&selection.in_cache()?, after.as_ref(), selection.limit())?;
        let next = objects.last().filter(|_| objects.len() == selection.limit()).map(|last| last.key().to_string());
        Ok((objects, next))
    }

    async fn get_live(&mut self, target: &types::Target) -> Result<Option<Object>, Problem> {
        self.check_started()?;
        let (kind, key) = problem::target(target)?;
        self.context.authorizer.check(Verb::Get, &kind, None, &key).map_err(Problem::forbidden)?;
        let resource = self.locate(&kind, key.namespace()).await?;
        Ok(self.context.writer.get(&resource, &key, &Projection::default()).await?)
    }

    async fn list_live(
        &mut self,
        api_version: &str,
        kind: &str,
        selection: &str,
        after: Option<&str>,
    ) -> Result<Page, Problem> {
        self.check_started()?;
        let (kind, selection) = (problem::kind(api_version, kind)?, Selection::parse(selection)?);
        if selection.index.is_some() {
            return Err(Problem::invalid("only a cache has indexes"));
        }
        let (limit, asked) = (selection.limit(), selection.namespace);
        self.context.authorizer.check_some(Verb::List, &kind, asked.as_deref()).map_err(Problem::forbidden)?;
        let resource = self.context.resolve(&kind).await.map_err(|error| self.unresolved(error))?;
        let InstanceContext { authorizer, plugin_state, writer, .. } = &self.context;
        // Namespaces that a grant names are listed one by one, which needs no cluster-wide rights.
        let named = match (resource.namespaced, asked) {
            (true, Some(namespace)) => Some([namespace].into()),
            (true, None) => authorizer.named_namespaces(Verb::List, &kind),
            (false, Some(_)) => return Err(Problem::invalid(format!("a {} is in no namespace", kind.name()))),
            (false, None) => {
                authorizer.check_outside_namespaces(Verb::List, &kind).map_err(Problem::forbidden)?;
                None
            }
        };
        let start = || ListPosition { namespace: named.iter().flatten().next().cloned(), after: None };
        let place = after.map_or_else(|| Ok(start()), |token| plugin_state.page_tokens.lock().get(token))?;
        let is_granted =
            named.as_ref().is_none_or(|named| place.namespace.as_ref().is_some_and(|own| named.contains(own)));

        let (namespace, labels, fields) = (place.namespace, selection.label_selector, selection.field_selector);
        let query = Query { namespace, labels, fields, ..Query::all(resource) };
        let request = PageRequest { limit, after: place.after.as_deref() };
        let mut page = if is_granted { writer.list(&query, request).await? } else { Default::default() };
        page.objects.retain(|object| authorizer.allows(Verb::List, &kind, None, object.key()));
        let later = named.into_iter().flatten().map(Some).find(|other| *other > query.namespace);
        let next = match page.next {
            None => later.map(|namespace| ListPosition { namespace, after: None }),
            after => Some(ListPosition { namespace: query.namespace, after }),
        };
        Ok((page.objects, plugin_state.page_tokens.lock().advance(after, next)))
    }

    fn hand_one(&mut self, found: Result<Option<Object>, Problem>) -> Answer<Option<Resource<Object>>> {
        Ok(match self.answer(found)? {
            Ok(found) => Ok(found.map(|object| self.handles.push(object)).transpose()?),
            Err(problem) => Err(problem),
        })
    }

    fn hand_page(&mut self, page: Result<Page, Problem>) -> Answer<reads::Page> {
        Ok(match self.answer(page)? {
            Ok((objects, next)) => {
                let objects = objects.into_iter().map(|object| self.handles.push(object)).collect::<Result<_, _>>()?;
                Ok(reads::Page { objects, next })
            }
            Err(problem) => Err(problem),
        })
    }
}
