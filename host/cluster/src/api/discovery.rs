//! Which kinds an API server serves.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use tracing::warn;

use super::{ApiServer, group_path, wire};
use crate::{Kind, Reason, Resource, SourceError};

const MAX_API_VERSIONS: usize = 10_000;
const MAX_KINDS: usize = 100_000;
/// How many API versions are asked for their kinds at once.
const PARALLEL_REQUESTS: usize = 64;

impl ApiServer {
    /// Finds the resource of `kind`. Only its own group is asked, so a broken aggregated API affects no other kind.
    pub(super) async fn discover(&self, kind: &Kind) -> Result<Resource, SourceError> {
        let served = self.served(kind.api_version()).await?;
        // OpenShift serves some kinds twice, once for creating alone.
        let of_kind = || served.iter().filter(|resource| resource.kind == kind.name());
        if of_kind().next().is_none() {
            return Err(SourceError::unknown_kind(kind, served.iter().map(|other| other.kind.as_str())));
        }
        let found = of_kind().find_map(|resource| watchable(kind.api_version(), resource));
        found.ok_or_else(|| SourceError::new(Reason::Invalid, format!("the API server cannot watch {kind}")))
    }

    pub(super) async fn discover_all(&self) -> Result<Vec<Resource>, SourceError> {
        let groups: APIGroupList =
            serde_json::from_slice(&self.fetch_discovery("/apis").await?).map_err(wire::bad_response)?;
        // A kind may exist only in a version that its group does not prefer.
        let versions = groups.groups.iter().flat_map(|group| group.preferred_version.iter().chain(&group.versions));
        let mut versions: Vec<String> = versions.map(|version| version.group_version.clone()).collect();
        versions.push("v1".to_owned());
        let mut seen = HashSet::new();
        versions.retain(|version| seen.insert(version.clone()));
        if versions.len() > MAX_API_VERSIONS {
            return Err(wire::bad_response(format!("it has more than the limit of {MAX_API_VERSIONS} API versions")));
        }
        let ask = |version: String| async move { (self.served(&version).await, version) };
        let mut answers = stream::iter(versions).map(ask).buffered(PARALLEL_REQUESTS);

        let mut resources: Vec<Resource> = Vec::new();
        let mut known = HashSet::new();
        while let Some((served, version)) = answers.next().await {
            let served = match served {
                Ok(served) => served,
                Err(error) if is_transient(&error) => return Err(error),
                Err(error) => {
                    warn!("leaving out the kinds of {version}: {error}");
                    continue;
                }
            };
            for resource in served.iter().filter_map(|served| watchable(&version, served)) {
                if known.insert((resource.kind.group().to_owned(), resource.kind.name().to_owned())) {
                    resources.push(resource);
                }
            }
            if resources.len() > MAX_KINDS {
                return Err(wire::bad_response(format!("it has more than the limit of {MAX_KINDS} kinds")));
            }
        }
        resources.sort_by(|a, b| a.kind.cmp(&b.kind));
        Ok(resources)
    }

    /// The resources of one version, without subresources.
    pub(super) async fn served(&self, api_version: &str) -> Result<Vec<APIResource>, SourceError> {
        let mut served = match self.fetch_discovery(&group_path(api_version)).await {
            Ok(body) => serde_json::from_slice::<APIResourceList>(&body).map_err(wire::bad_response)?.resources,
            Err(error) if error.reason == Reason::NotFound => Vec::new(),
            Err(error) => return Err(error),
        };
        served.retain(|resource| !resource.name.contains('/'));
        Ok(served)
    }
}

/// Whether the API server is busy or gone. An aggregated API that is broken answers in other ways.
pub(super) fn is_transient(error: &SourceError) -> bool {
    error.retry_after.is_some() || error.reason == Reason::Unreachable
}

pub(super) fn watchable(api_version: &str, served: &APIResource) -> Option<Resource> {
    let kind = Kind::new(api_version, &served.kind).ok().filter(|_| served.verbs.iter().any(|verb| verb == "watch"))?;
    Some(Resource { kind, plural: served.name.clone(), namespaced: served.namespaced })
}
