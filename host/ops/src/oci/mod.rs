//! Plugins in OCI registries, in the layout that the CNCF's WASM working group defines.

mod cache;
mod client;
mod credentials;
mod digest;
mod layout;
mod options;
mod reference;

use async_trait::async_trait;
use kubehook_informer::PROGRESS_TARGET;
use kubehook_runtime::{FetchError, Registry};
use kubehook_sandbox::Module;
use tokio::task::spawn_blocking;
use tracing::info_span;

use self::cache::PullCache;
use self::client::RepositoryClient;
use self::digest::digest_of;
pub use self::layout::Artifact;
use self::layout::ArtifactJson;
pub use self::options::RegistryOptions;
pub use self::reference::Reference;

/// A client for any registry. It reads Docker's credentials at each push or pull, so a changed Secret takes effect.
pub struct Registries {
    options: RegistryOptions,
    cache: PullCache,
}

impl Registries {
    /// Creates the client, without making a request.
    pub fn new(options: RegistryOptions) -> Self {
        Self { cache: PullCache::new(options.cache.as_deref()), options }
    }

    /// Stores a plugin under a tag, and returns its reference by digest.
    pub async fn push(&self, reference: &Reference, artifact: &Artifact) -> Result<Reference, String> {
        let _pushing = info_span!(target: PROGRESS_TARGET, "pushing", what = %reference);
        let ArtifactJson { config, manifest } = artifact.to_json();
        let push = async {
            let registry = RepositoryClient::open(reference, &self.options).await?;
            registry.push(&[artifact.module.bytes(), &config], &manifest).await
        };
        push.await.map_err(|problem| format!("cannot push {reference}: {problem}"))?;
        Ok(reference.with_digest(&digest_of(&manifest)))
    }

    /// Fetches a module and verifies its digests. Also returns its reference by digest.
    pub async fn pull(&self, reference: &Reference) -> Result<(Reference, Module), FetchError> {
        let explain = |problem| format!("cannot pull {reference}: {problem}");
        if let Some(module) = self.cached(reference).await {
            return Ok((reference.clone(), module));
        }
        self.download(reference).await.map_err(|error| match error {
            FetchError::Unavailable(problem) => FetchError::Unavailable(explain(problem)),
            FetchError::Invalid(problem) => FetchError::Invalid(explain(problem)),
        })
    }

    async fn cached(&self, reference: &Reference) -> Option<Module> {
        let layer = layout::layer(&self.cache.read(reference.digest()?).await?).ok()?;
        self.cache.read(&layer.digest).await.map(Module::new)
    }

    async fn download(&self, reference: &Reference) -> Result<(Reference, Module), FetchError> {
        let pulling = info_span!(target: PROGRESS_TARGET, "pulling", what = %reference, done = 0);
        let registry = RepositoryClient::open(reference, &self.options).await.map_err(FetchError::Unavailable)?;
        let manifest = registry.manifest().await.map_err(FetchError::Unavailable)?;
        let digest = digest_of(&manifest);
        reference.digest().map_or(Ok(()), |wanted| verify("manifest", &digest, wanted))?;
        let layer = layout::layer(&manifest).map_err(FetchError::Invalid)?;
        let bytes = registry.blob(&layer, |bytes| _ = pulling.record("done", format!("{} KiB", bytes >> 10))).await;
        let module = Module::new(bytes.map_err(FetchError::Unavailable)?);
        verify("module", module.digest(), &layer.digest)?;
        self.cache.write(&layer.digest, module.bytes()).await;
        self.cache.write(&digest, &manifest).await;
        Ok((reference.with_digest(&digest), module))
    }
}

#[async_trait]
impl Registry for Registries {
    async fn fetch(&self, reference: &str) -> Result<Module, FetchError> {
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
        Ok(self.pull(&reference).await?.1)
    }
}

/// A mismatch is retried, since the wrong bytes may come from a proxy, or from a registry that will be fixed.
fn verify(what: &str, found: &str, wanted: &str) -> Result<(), FetchError> {
    if found == wanted {
        return Ok(());
    }
    Err(FetchError::Unavailable(format!("the {what} that came has the digest {found}, and not {wanted}")))
}
