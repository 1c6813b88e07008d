//! `kubehook push` and `kubehook pull`, and the arguments that say how to reach a registry.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use kubehook_cluster::bounded;
use kubehook_ops::{Artifact, Reference, Registries, RegistryOptions};
use kubehook_runtime::{PluginFiles, RuntimeOptions, Settings};
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use tracing::info;

use crate::exit::Exit;
use crate::plugins::CacheArgs;
use crate::stdout;

#[derive(clap::Args)]
pub struct RegistryArgs {
    /// Use no TLS with this registry (repeatable).
    ///
    /// A registry on loopback needs no such flag, unless --registry-ca is set. Commas separate several registries.
    #[arg(
        long,
        env = "KUBEHOOK_PLAIN_HTTP",
        value_name = "HOST[:PORT]",
        value_delimiter = ',',
        help_heading = "Registries"
    )]
    plain_http: Vec<String>,

    /// Trust the certificate authorities in this PEM file beside the system's, and use TLS on loopback too
    #[arg(long, env = "KUBEHOOK_REGISTRY_CA", value_name = "FILE", help_heading = "Registries")]
    registry_ca: Option<PathBuf>,
}

impl RegistryArgs {
    pub fn open(&self, cache: Option<PathBuf>) -> Registries {
        let mut options = RegistryOptions::default();
        options.cache = cache;
        options.plain_http = self.plain_http.clone();
        options.ca = self.registry_ca.clone();
        Registries::new(options)
    }
}

#[derive(clap::Args)]
pub struct PushArgs {
    /// The plugin's .wasm file
    file: PathBuf,

    /// Where to store it: `[oci://]REGISTRY/REPOSITORY[:TAG]`
    reference: Reference,

    #[command(flatten)]
    cache: CacheArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(clap::Args)]
pub struct PullArgs {
    /// What to fetch: `[oci://]REGISTRY/REPOSITORY`, and then :TAG or @sha256:DIGEST
    reference: Reference,

    /// The file to write, or a folder for NAME.wasm, named after the repository
    #[arg(short, long, value_name = "PATH", default_value = ".")]
    output: PathBuf,

    #[command(flatten)]
    cache: CacheArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

pub async fn push(PushArgs { file, reference, cache, registry }: PushArgs) -> Result<Exit> {
    ensure!(
        reference.digest().is_none(),
        "{reference} has a digest, which only the push can give\nname a tag in its place"
    );
    let unreadable = || format!("cannot read {}", file.display());
    let metadata = file.metadata().with_context(unreadable)?;
    ensure!(metadata.is_file(), "{} is not a file", file.display());
    ensure!(
        metadata.len() <= MAX_MODULE_BYTES,
        "{} is larger than the limit of {} MiB",
        file.display(),
        MAX_MODULE_BYTES >> 20
    );
    let module = Module::new(bounded::read_file(&file, MAX_MODULE_BYTES).with_context(unreadable)?);

    let files = PluginFiles::new(reference.name(), file.clone(), Settings::default(), (file, module.clone()), 0);
    let prepared = cache.loader(RuntimeOptions::default())?.inspect(&files).await.context("nothing was pushed")?;
    let artifact = Artifact::new(module, &prepared, metadata.modified()?);
    let by_digest = registry.open(None).push(&reference, &artifact).await.map_err(|problem| anyhow!(problem))?;
    info!("pushed {} as {reference}", prepared.label());
    stdout::print(&format!("{by_digest}\n")).map(|()| Exit::Success)
}

pub async fn pull(PullArgs { reference, output, cache, registry }: PullArgs) -> Result<Exit> {
    let (by_digest, module) = registry.open(cache.folder()).pull(&reference).await?;
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path = if is_folder { output.join(format!("{}.wasm", reference.name())) } else { output };
    replace(&path, module.bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    info!("pulled {reference} into {}", path.display());
    stdout::print(&format!("{by_digest}\n")).map(|()| Exit::Success)
}

/// Replaces the file atomically, since a host may be running it.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    ensure!(!path.exists() || path.is_file(), "it is not a file");
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    fs::create_dir_all(&folder)?;
    let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    temporary.write_all(bytes)?;
    temporary.persist(path)?;
    Ok(())
}
