//! Plugins in OCI registries, in the layout that the CNCF's WASM working group defines.

mod auth;
mod cache;
mod client;
mod credentials;
mod digest;
mod layout;
mod options;
mod reference;
mod reply;
mod secret_keys;

use std::collections::HashMap;

use async_trait::async_trait;
use kubehook_informer::PROGRESS_TARGET;
use kubehook_runtime::{FetchError, Registry};
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tracing::info_span;

use self::cache::{EntryLock, PullCache};
use self::client::{Access, RepositoryClient};
use self::digest::digest_of;
pub use self::layout::Artifact;
use self::layout::{ArtifactJson, MAX_MANIFEST_BYTES};
pub use self::options::RegistryOptions;
pub use self::reference::Reference;

/// A client for any registry. It reads Docker's credentials at each push or pull, so a changed Secret takes effect.
pub struct Registries {
    options: RegistryOptions,
    cache: PullCache,
    /// For each plugin, keeps the module that its settings last named in the cache.
    in_use: Mutex<HashMap<String, Vec<EntryLock>>>,
}

struct Pulled {
    by_digest: Reference,
    module: Module,
    locks: Vec<EntryLock>,
}

impl Registries {
    /// Creates the client, without making a request.
    pub fn new(options: RegistryOptions) -> Self {
        Self { cache: PullCache::new(options.cache.as_deref()), options, in_use: Mutex::default() }
    }

    /// Stores a plugin under a tag, and returns its reference by digest.
    pub async fn push(&self, reference: &Reference, artifact: &Artifact) -> Result<Reference, String> {
        let _pushing = info_span!(target: PROGRESS_TARGET, "pushing", what = %reference);
        let ArtifactJson { config, manifest } = artifact.to_json();
        let push = async {
            let mut registry = RepositoryClient::open(reference, Access::Push, &self.options).await?;
            registry.push(&[artifact.module.bytes(), &config], &manifest).await
        };
        push.await.map_err(|problem| format!("cannot push {reference}: {problem}"))?;
        Ok(reference.with_digest(&digest_of(&manifest)))
    }

    /// Fetches a module and verifies its digests. Also returns its reference by digest. The config is never fetched.
    pub async fn pull(&self, reference: &Reference) -> Result<(Reference, Module), FetchError> {
        self.pull_and_lock(reference).await.map(|pulled| (pulled.by_digest, pulled.module))
    }

    async fn pull_and_lock(&self, reference: &Reference) -> Result<Pulled, FetchError> {
        let explain = |problem| format!("cannot pull {reference}: {problem}");
        if let Some(pulled) = self.cached(reference).await {
            return Ok(pulled);
        }
        self.download(reference).await.map_err(|error| match error {
            FetchError::Unavailable(problem) => FetchError::Unavailable(explain(problem)),
            FetchError::Invalid(problem) => FetchError::Invalid(explain(problem)),
        })
    }

    async fn cached(&self, reference: &Reference) -> Option<Pulled> {
        let (manifest, manifest_lock) = self.cache.read(reference.digest()?, MAX_MANIFEST_BYTES).await?;
        let (module, module_lock) = self.cache.read(&layout::layer(&manifest).ok()?.digest, MAX_MODULE_BYTES).await?;
        Some(Pulled {
            by_digest: reference.clone(),
            module: Module::new(module),
            locks: vec![manifest_lock, module_lock],
        })
    }

    async fn download(&self, reference: &Reference) -> Result<Pulled, FetchError> {
        let pulling = info_span!(target: PROGRESS_TARGET, "pulling", what = %reference, done = 0);
        let registry = RepositoryClient::open(reference, Access::Pull, &self.options).await;
        let mut registry = registry.map_err(FetchError::Unavailable)?;
        let manifest = registry.manifest().await.map_err(FetchError::Unavailable)?;
        let digest = digest_of(&manifest);
        reference.digest().map_or(Ok(()), |wanted| verify("manifest", &digest, wanted))?;
        let layer = layout::layer(&manifest).map_err(FetchError::Invalid)?;
        let bytes = registry.blob(&layer, |bytes| _ = pulling.record("done", format!("{} KiB", bytes >> 10))).await;
        let module = Module::new(bytes.map_err(FetchError::Unavailable)?);
        verify("module", module.digest(), &layer.digest)?;
        let mut locks = Vec::from_iter(self.cache.write(&layer.digest, module.bytes()).await);
        locks.extend(self.cache.write(&digest, &manifest).await);
        self.cache.trim().await;
        Ok(Pulled { by_digest: reference.with_digest(&digest), module, locks })
    }
}

#[async_trait]
impl Registry for Registries {
    async fn fetch(&self, plugin: &str, reference: &str) -> Result<Module, FetchError> {
        // The first parse builds a large regular expression, which would hold up other plugins.
        let text = reference.to_owned();
        let parsed =
            spawn_blocking(move || text.parse::<Reference>()).await.unwrap_or_else(|error| Err(error.to_string()));
        let reference = parsed.map_err(|problem| FetchError::Invalid(format!("in `module`: {problem}")))?;
        if reference.digest().is_none() {
            return Err(FetchError::Invalid(format!(
                "`module` names {reference} with no digest, so whoever can move the tag would choose the code\n\
                 end it in @sha256:…, as `kubehook push` and `kubehook pull` print it"
            )));
        }
        let Pulled { module, locks, .. } = self.pull_and_lock(&reference).await?;
        self.in_use.lock().insert(plugin.to_owned(), locks);
        Ok(module)
    }
}

/// A mismatch is retried, since the wrong bytes may come from a proxy, or from a registry that will be fixed.
fn verify(what: &str, found: &str, wanted: &str) -> Result<(), FetchError> {
    if found == wanted {
        return Ok(());
    }
    Err(FetchError::Unavailable(format!("the {what} that came has the digest {found}, and not {wanted}")))
}
