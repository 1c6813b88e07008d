//! Plugins in OCI registries, in the layout that the CNCF's WASM working group defines.

mod cache;
mod client;
mod credentials;
mod layout;
mod reference;

use std::path::PathBuf;

use async_trait::async_trait;
use kubehook_informer::PROGRESS_TARGET;
use kubehook_runtime::{FetchError, Registry};
use kubehook_sandbox::Module;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tracing::info_span;

use self::cache::Cache;
use self::client::Connection;
pub use self::layout::Artifact;
pub use self::reference::Reference;

/// How to reach registries.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RegistryOptions {
    /// Where to keep what was pulled by digest.
    pub cache: Option<PathBuf>,
    /// Each `HOST[:PORT]` that has no TLS. Those on loopback have none either, unless there is a `ca`.
    pub plain_http: Vec<String>,
    /// A PEM file with authorities to trust beside the system's.
    pub ca: Option<PathBuf>,
}

/// Every registry. Credentials are Docker's, and are read for each push or pull, so a changed Secret takes effect.
pub struct Registries {
    options: RegistryOptions,
    cache: Cache,
}

impl Registries {
    /// It makes no request yet.
    pub fn new(options: RegistryOptions) -> Self {
        Self { cache: Cache::new(options.cache.as_deref()), options }
    }

    /// Stores a plugin under a tag, and returns its reference by digest.
    pub async fn push(&self, reference: &Reference, artifact: &Artifact) -> Result<Reference, String> {
        let _pushing = info_span!(target: PROGRESS_TARGET, "pushing", what = %reference);
        let (config, manifest) = artifact.describe();
        let push = async {
            let registry = Connection::open(reference, &self.options).await?;
            registry.push(&[artifact.module.bytes(), &config], &manifest).await
        };
        push.await.map_err(|problem| format!("cannot push {reference}: {problem}"))?;
        Ok(reference.pinned_to(&digest_of(&manifest)))
    }

    /// The module, checked against its digests, and its reference by digest.
    pub async fn pull(&self, reference: &Reference) -> Result<(Reference, Module), FetchError> {
        let explain = |problem| format!("cannot pull {reference}: {problem}");
        if let Some(module) = self.cached(reference).await {
            return Ok((reference.clone(), module));
        }
        self.download(reference).await.map_err(|error| match error {
            FetchError::Unavailable(problem) => FetchError::Unavailable(explain(problem)),
            FetchError::Unfit(problem) => FetchError::Unfit(explain(problem)),
        })
    }

    async fn cached(&self, reference: &Reference) -> Option<Module> {
        let layer = layout::layer(&self.cache.read(reference.digest()?).await?).ok()?;
        self.cache.read(&layer.digest).await.map(Module::new)
    }

    async fn download(&self, reference: &Reference) -> Result<(Reference, Module), FetchError> {
        let pulling = info_span!(target: PROGRESS_TARGET, "pulling", what = %reference, done = 0);
        let registry = Connection::open(reference, &self.options).await.map_err(FetchError::Unavailable)?;
        let manifest = registry.manifest().await.map_err(FetchError::Unavailable)?;
        let digest = digest_of(&manifest);
        reference.digest().map_or(Ok(()), |wanted| verify("manifest", &digest, wanted))?;
        let layer = layout::layer(&manifest).map_err(FetchError::Unfit)?;
        let bytes = registry.blob(&layer, |bytes| _ = pulling.record("done", format!("{} KiB", bytes >> 10))).await;
        let module = Module::new(bytes.map_err(FetchError::Unavailable)?);
        verify("module", module.digest(), &layer.digest)?;
        self.cache.write(&layer.digest, module.bytes()).await;
        self.cache.write(&digest, &manifest).await;
        Ok((reference.pinned_to(&digest), module))
    }
}

#[async_trait]
impl Registry for Registries {
    async fn fetch(&self, reference: &str) -> Result<Module, FetchError> {
        // The first parse builds a large regular expression, which would hold up other plugins.
        let text = reference.to_owned();
        let parsed =
            spawn_blocking(move || text.parse::<Reference>()).await.unwrap_or_else(|error| Err(error.to_string()));
        let reference = parsed.map_err(|problem| FetchError::Unfit(format!("in `module`: {problem}")))?;
        if reference.digest().is_none() {
            return Err(FetchError::Unfit(format!(
                "`module` names {reference} with no digest, so whoever can move the tag would choose the code\n\
                 end it in @sha256:…, as `kubehook push` and `kubehook pull` print it"
            )));
        }
        Ok(self.pull(&reference).await?.1)
    }
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// The wrong bytes may be a proxy's, or a registry's that will be mended.
fn verify(what: &str, found: &str, wanted: &str) -> Result<(), FetchError> {
    if found == wanted {
        return Ok(());
    }
    Err(FetchError::Unavailable(format!("the {what} that came has the digest {found}, and not {wanted}")))
}
