//! The finalizers that the host keeps for plugins: their names, and adding and removing them.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Action, Object, PageRequest, Projection, Query, Reason, Resource, SourceError, Write, Writer};
use serde_json::json;
use sha2::{Digest, Sha256};

/// The field manager of the host's own writes.
pub const HOST_MANAGER: &str = "kubehook";
const MAX_ATTEMPTS: u32 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
const PAGE_SIZE: usize = 500;

/// One subscription's finalizer, or all of a plugin's, in one cluster.
pub struct Finalizer {
    /// The finalizer's name. If this stands for all of a plugin's finalizers, it is their prefix, and ends in `/`.
    name: String,
    cluster: Arc<dyn Writer>,
}

impl Finalizer {
    /// `PLUGIN.kubehook.io/SUBSCRIPTION`. With no subscription it can be found and released, and not added.
    pub fn new(plugin: &str, subscription: Option<&str>, cluster: Arc<dyn Writer>) -> Self {
        Self {
            name: format!("{}.kubehook.io/{}", dns_label(plugin), subscription.map(dns_label).unwrap_or_default()),
            cluster,
        }
    }

    /// Whether this version of the object has the finalizer.
    pub fn is_on(&self, object: &Object) -> bool {
        object.finalizers().iter().any(|finalizer| self.matches(finalizer))
    }

    /// The object as it is now, unless it has gone.
    pub async fn reread(&self, object: &Object) -> Result<Option<Object>, SourceError> {
        let live = self.cluster.get(object.resource(), object.key(), &Projection::metadata_only()).await?;
        Ok(live.filter(|live| live.uid() == object.uid()))
    }

    /// Adds the finalizer, unless the object has gone or is terminating. Returns the new version if there is one.
    pub async fn add(&self, object: &Object) -> Result<Option<Object>, SourceError> {
        self.edit(object, |object| {
            let is_wanted = !object.is_terminating() && !self.is_on(object);
            is_wanted.then(|| object.finalizers().into_iter().map(Into::into).chain([self.name.clone()]).collect())
        })
        .await
    }

    /// Removes the finalizer, if the object still has it.
    pub async fn release(&self, object: &Object) -> Result<(), SourceError> {
        self.edit(object, |object| {
            self.is_on(object)
                .then(|| object.finalizers().into_iter().filter(|other| !self.matches(other)).map(Into::into).collect())
        })
        .await
        .map(drop)
    }

    /// The metadata of every object of `resource` that has the finalizer.
    pub async fn holders(&self, resource: &Arc<Resource>, namespace: Option<&str>) -> Result<Vec<Object>, SourceError> {
        let query = Query {
            namespace: namespace.map(str::to_owned),
            projection: Projection::metadata_only(),
            ..Query::all(Arc::clone(resource))
        };
        let mut holders = Vec::new();
        let mut after = None;
        let mut waits = 0;
        loop {
            let page = match self.cluster.list(&query, PageRequest { limit: PAGE_SIZE, after: after.as_deref() }).await
            {
                // The server is busy, or is still filling its cache of this kind.
                Err(SourceError { retry_after: Some(wait), .. }) if waits < MAX_ATTEMPTS => {
                    waits += 1;
                    tokio::time::sleep(wait.min(MAX_RETRY_AFTER)).await;
                    continue;
                }
                other => other?,
            };
            holders.extend(page.objects.into_iter().filter(|object| self.is_on(object)));
            after = page.next;
            if after.is_none() {
                return Ok(holders);
            }
        }
    }

    fn matches(&self, finalizer: &str) -> bool {
        finalizer == self.name || self.name.ends_with('/') && finalizer.starts_with(&self.name)
    }

    /// A merge patch replaces the whole list, so it is made against the version that the list came from.
    async fn edit(
        &self,
        object: &Object,
        change: impl Fn(&Object) -> Option<Vec<String>>,
    ) -> Result<Option<Object>, SourceError> {
        let mut current = object.clone();
        let mut attempt = 1;
        loop {
            let Some(finalizers) = change(&current) else { return Ok(None) };
            let patch = Action::Merge(json!({"metadata": {"finalizers": finalizers}}));
            let mut write = Write::new(Arc::clone(current.resource()), current.key().clone(), patch, HOST_MANAGER);
            write.uid = Some(current.uid().to_owned());
            write.version = Some(current.version().to_owned());
            match self.cluster.write(&write).await {
                Err(error) if error.reason == Reason::Conflict && attempt < MAX_ATTEMPTS => attempt += 1,
                Err(error) if error.reason == Reason::NotFound => return Ok(None),
                result => return result,
            }
            let Some(live) = self.reread(&current).await? else { return Ok(None) };
            current = live;
        }
    }
}

/// `name` as a DNS label. One that had to be changed ends in a hash, so that two names stay two.
pub fn dns_label(name: &str) -> String {
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).take(54).collect();
    match plain.trim_matches('-') {
        plain if plain == name && !name.is_empty() => name.to_owned(),
        plain => format!("{plain}-{:.8}", format!("{:x}", Sha256::digest(name))).trim_start_matches('-').to_owned(),
    }
}
