//! The finalizers that the host keeps for plugins: their names, and putting them on and taking them off.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Action, Object, PageRequest, Projection, Query, Reason, Resource, SourceError, Write, Writer};
use serde_json::json;
use sha2::{Digest, Sha256};

/// The field manager of the host's own writes.
pub const HOST_MANAGER: &str = "kubehook";
const ATTEMPTS: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const PAGE_SIZE: usize = 500;

/// One subscription's finalizer, or all of a plugin's, in one cluster.
pub struct Finalizer {
    /// Up to the `/`, if it stands for all of a plugin's.
    name: String,
    cluster: Arc<dyn Writer>,
}

impl Finalizer {
    /// `PLUGIN.kubehook.io/SUBSCRIPTION`. With no subscription it can be found and released, and not added.
    pub fn new(plugin: &str, subscription: Option<&str>, cluster: Arc<dyn Writer>) -> Self {
        Self { name: format!("{}.kubehook.io/{}", label(plugin), subscription.map(label).unwrap_or_default()), cluster }
    }

    /// Whether this version of the object has it.
    pub fn is_on(&self, object: &Object) -> bool {
        object.finalizers().iter().any(|finalizer| self.is(finalizer))
    }

    /// The object as it is now, unless it has gone.
    pub async fn reread(&self, object: &Object) -> Result<Option<Object>, SourceError> {
        let live = self.cluster.get(object.resource(), object.key(), &Projection::metadata_only()).await?;
        Ok(live.filter(|live| live.uid() == object.uid()))
    }

    /// Adds it, unless the object has gone or is going.
    pub async fn add(&self, object: &Object) -> Result<(), SourceError> {
        self.edit(object, |object| {
            let is_wanted = !object.is_terminating() && !self.is_on(object);
            is_wanted.then(|| object.finalizers().into_iter().map(Into::into).chain([self.name.clone()]).collect())
        })
        .await
    }

    /// Takes it off, if it is still there.
    pub async fn release(&self, object: &Object) -> Result<(), SourceError> {
        self.edit(object, |object| {
            self.is_on(object)
                .then(|| object.finalizers().into_iter().filter(|other| !self.is(other)).map(Into::into).collect())
        })
        .await
    }

    /// The metadata of every object of `resource` that has it.
    pub async fn holders(&self, resource: &Arc<Resource>, namespace: Option<&str>) -> Result<Vec<Object>, SourceError> {
        let (namespace, projection) = (namespace.map(str::to_owned), Projection::metadata_only());
        let query = Query { namespace, projection, ..Query::all(Arc::clone(resource)) };
        let (mut holders, mut after, mut waits) = (Vec::new(), None, 0);
        loop {
            let page = match self.cluster.list(&query, PageRequest { limit: PAGE_SIZE, after: after.as_deref() }).await
            {
                // The server is busy, or is still filling its cache of this kind.
                Err(SourceError { retry_after: Some(wait), .. }) if waits < ATTEMPTS => {
                    waits += 1;
                    tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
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

    fn is(&self, finalizer: &str) -> bool {
        finalizer == self.name || self.name.ends_with('/') && finalizer.starts_with(&self.name)
    }

    /// A merge patch replaces the whole list, so it is made against the version that the list came from.
    async fn edit(&self, object: &Object, change: impl Fn(&Object) -> Option<Vec<String>>) -> Result<(), SourceError> {
        let (mut current, mut attempt) = (Some(object.clone()), 1);
        while let Some((object, finalizers)) = current.and_then(|object| Some((object.clone(), change(&object)?))) {
            let patch = Action::Merge(json!({"metadata": {"finalizers": finalizers}}));
            let mut write = Write::new(Arc::clone(object.resource()), object.key().clone(), patch, HOST_MANAGER);
            (write.uid, write.version) = (Some(object.uid().to_owned()), Some(object.version().to_owned()));
            match self.cluster.write(&write).await {
                Err(error) if error.reason == Reason::Conflict && attempt < ATTEMPTS => attempt += 1,
                Err(error) if error.reason != Reason::NotFound => return Err(error),
                _ => break,
            }
            current = self.reread(&object).await?;
        }
        Ok(())
    }
}

/// `name` as a DNS label. One that had to be changed ends in a hash, so that two names stay two.
fn label(name: &str) -> String {
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).take(54).collect();
    match plain.trim_matches('-') {
        plain if plain == name && !name.is_empty() => name.to_owned(),
        plain => format!("{plain}-{:.8}", format!("{:x}", Sha256::digest(name))).trim_start_matches('-').to_owned(),
    }
}
