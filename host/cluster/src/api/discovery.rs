//! Which kinds an API server serves.

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use tracing::warn;

use super::{ApiServer, JSON, group_path, wire};
use crate::{Kind, Reason, Resource, SourceError};

impl ApiServer {
    /// Finds the resource of `kind`. Only its own group is asked, so a broken aggregated API affects no other kind.
    pub(super) async fn discover(&self, kind: &Kind) -> Result<Resource, SourceError> {
        let served = self.served(kind.api_version()).await?;
        let found = served.iter().find(|resource| resource.kind == kind.name());
        let found =
            found.ok_or_else(|| SourceError::unknown_kind(kind, served.iter().map(|other| other.kind.as_str())))?;
        watchable(kind.api_version(), found)
            .ok_or_else(|| SourceError::new(Reason::Invalid, format!("the API server cannot watch {kind}")))
    }

    pub(super) async fn discover_all(&self) -> Result<Vec<Resource>, SourceError> {
        let groups: APIGroupList =
            serde_json::from_slice(&self.fetch("/apis", JSON).await?).map_err(wire::bad_response)?;
        // A kind may exist only in a version that its group does not prefer.
        let versions = groups.groups.iter().flat_map(|group| group.preferred_version.iter().chain(&group.versions));
        let mut versions: Vec<&str> = versions.map(|version| version.group_version.as_str()).chain(["v1"]).collect();
        versions.dedup();
        let answers = join_all(versions.iter().map(|version| self.served(version))).await;

        let mut resources: Vec<Resource> = Vec::new();
        for (version, served) in versions.into_iter().zip(answers) {
            let served = served.inspect_err(|error| warn!("leaving out the kinds of {version}: {error}"));
            for resource in served.iter().flatten().filter_map(|served| watchable(version, served)) {
                if !resources.iter().any(|known| known.kind.same_objects(&resource.kind)) {
                    resources.push(resource);
                }
            }
        }
        resources.sort_by(|a, b| a.kind.cmp(&b.kind));
        Ok(resources)
    }

    /// The resources of one version, without subresources.
    pub(super) async fn served(&self, api_version: &str) -> Result<Vec<APIResource>, SourceError> {
        let mut served = match self.fetch(&group_path(api_version), JSON).await {
            Ok(body) => serde_json::from_slice::<APIResourceList>(&body).map_err(wire::bad_response)?.resources,
            Err(error) if error.reason == Reason::NotFound => Vec::new(),
            Err(error) => return Err(error),
        };
        served.retain(|resource| !resource.name.contains('/'));
        Ok(served)
    }
}

pub(super) fn watchable(api_version: &str, served: &APIResource) -> Option<Resource> {
    let kind = Kind::new(api_version, &served.kind).ok().filter(|_| served.verbs.iter().any(|verb| verb == "watch"))?;
    Some(Resource { kind, plural: served.name.clone(), namespaced: served.namespaced })
}
