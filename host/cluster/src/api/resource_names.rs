//! Resolves resource names as kubectl does, such as `deploy` or `ingresses.networking`.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource};

use super::discovery::{is_transient, watchable};
use super::{ApiServer, wire};
use crate::{Reason, Resource, SourceError, nearest};

impl ApiServer {
    /// Finds the resource that kubectl would for `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`, where the name is a
    /// plural, a singular, a kind or a short name, in any case.
    ///
    /// A full name wins over a short one. After that, the server's order of groups and versions decides.
    pub async fn resolve_name(&self, spelling: &str) -> Result<Arc<Resource>, SourceError> {
        let lower_case = spelling.to_lowercase();
        let (name, qualifier) = lower_case.split_once('.').unwrap_or((&lower_case, ""));
        let server = &self.patient();
        let versions = matching_versions(server.api_versions().await?, qualifier);
        let mut answers: FuturesOrdered<_> =
            versions.iter().map(|version| async move { (version, server.served(version).await) }).collect();

        let mut others = Vec::new();
        let mut failure = None;
        while let Some((version, served)) = answers.next().await {
            let mut served = served.unwrap_or_else(|error| {
                failure.get_or_insert((version, error));
                Vec::new()
            });
            // Of two resources with one kind, the one that can be watched comes first.
            served.sort_by_key(|resource| watchable(version, resource).is_none());
            for resource in served {
                if full_names(&resource).any(|full| full.eq_ignore_ascii_case(name)) {
                    return require_watchable(version, &resource);
                }
                others.push((version, resource));
            }
        }
        let is_short_for = |resource: &APIResource| resource.short_names.iter().flatten().any(|short| short == name);
        if let Some((version, resource)) = others.iter().find(|(_, resource)| is_short_for(resource)) {
            return require_watchable(version, resource);
        }

        if let Some((_, error)) = failure.take_if(|(_, error)| is_transient(error)) {
            return Err(error);
        }
        let mut message = match nearest(name, others.iter().flat_map(|(_, resource)| full_names(resource))) {
            Some(other) => format!("the cluster has no kind {spelling:?}; did you mean {}?", other.to_lowercase()),
            None => format!("the cluster has no kind {spelling:?}; `kubectl api-resources` lists those that it has"),
        };
        if let Some((version, error)) = failure {
            message += &format!("\nthe kinds of {version} are unknown: {error}");
        }
        Err(SourceError::new(Reason::NotFound, message))
    }

    /// Returns every API version: the core group first, and each group's preferred version before its others.
    async fn api_versions(&self) -> Result<Vec<String>, SourceError> {
        let groups: APIGroupList =
            serde_json::from_slice(&self.fetch_discovery("/apis").await?).map_err(wire::bad_response)?;
        let named =
            groups.groups.into_iter().flat_map(|group| group.preferred_version.into_iter().chain(group.versions));
        let mut versions: Vec<_> =
            ["v1".to_owned()].into_iter().chain(named.map(|named| named.group_version)).collect();
        versions.dedup();
        Ok(versions)
    }
}

/// Returns the versions that `qualifier` names, then those whose group only starts with it, as in
/// `ingresses.networking`.
fn matching_versions(api_versions: Vec<String>, qualifier: &str) -> Vec<String> {
    let closeness = |api_version: &str| {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let unversioned = qualifier.strip_prefix(version).and_then(|rest| rest.strip_prefix('.'));
        let is_exact = qualifier == group || unversioned == Some(group);
        is_exact.then_some(0).or(group.starts_with(qualifier).then_some(1))
    };
    let mut matching: Vec<_> = api_versions.into_iter().filter(|version| closeness(version).is_some()).collect();
    matching.sort_by_key(|version| closeness(version));
    matching
}

fn full_names(resource: &APIResource) -> impl Iterator<Item = &str> {
    [&resource.name, &resource.singular_name, &resource.kind]
        .into_iter()
        .map(String::as_str)
        .filter(|name| !name.is_empty())
}

fn require_watchable(api_version: &str, served: &APIResource) -> Result<Arc<Resource>, SourceError> {
    let refusal = || SourceError::new(Reason::Invalid, format!("the API server cannot watch {}", served.name));
    watchable(api_version, served).map(Arc::new).ok_or_else(refusal)
}
