//! The arguments that say where the objects come from.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use kubehook_capabilities::Pattern;
use kubehook_cluster::manifests::Manifests;
use kubehook_cluster::{ApiServer, Clock, ConnectError, ConnectOptions, MemoryCluster, Source, Writer};
use kubehook_runtime::{HostPath, ManifestFiles};

use crate::host_paths;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Use an in-memory cluster that holds these manifests: a file, a folder, or - for stdin (repeatable).
    ///
    /// A folder's .yaml, .yml and .json files are read, in subfolders too. Editing them makes adds, updates and
    /// deletes.
    #[arg(short, long, value_name = "PATH")]
    from: Vec<PathBuf>,

    #[command(flatten)]
    server: ServerArgs,

    /// Watch, read and write namespaced kinds in this namespace only [default: all]
    ///
    /// Cluster-scoped kinds are not affected.
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    pub namespace: Option<String>,
}

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ServerArgs {
    fn is_named(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub fn options(&self) -> ConnectOptions {
        ConnectOptions { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }
}

pub struct Cluster {
    pub source: Arc<dyn Writer>,
    /// Names the cluster in the first line of the log.
    pub description: String,
    /// The namespace of the kubeconfig context, or of the Pod.
    pub default_namespace: String,
    /// The digest of the cluster's certificate authority.
    pub authority: Option<String>,
    /// The manifest files that fill the cluster, if it is in memory.
    pub files: Option<ManifestFiles>,
}

impl ClusterArgs {
    pub async fn open(&self, clock: &Clock) -> Result<Cluster> {
        if self.from.is_empty() {
            return self.connect().await;
        }
        self.reject_server_flags("give one or the other")?;
        let from = self.from.clone();
        let clock = clock.clone();
        tokio::task::spawn_blocking(move || open_in_memory(from, clock)).await?
    }

    /// The file that `--kubeconfig` names.
    pub fn host_path(&self) -> Option<HostPath> {
        self.server.kubeconfig.clone().map(host_paths::kubeconfig)
    }

    pub fn has_files(&self) -> bool {
        !self.from.is_empty()
    }

    /// Whether a flag says which cluster to use.
    pub fn is_named(&self) -> bool {
        self.has_files() || self.server.is_named()
    }

    /// The paths of `--from`.
    pub fn paths(&self) -> &[PathBuf] {
        &self.from
    }

    pub fn reject_server_flags(&self, hint: &str) -> Result<()> {
        ensure!(!self.server.is_named(), "--from cannot be used with --kubeconfig or --context\n{hint}");
        Ok(())
    }

    pub async fn connect(&self) -> Result<Cluster> {
        let server = ApiServer::connect(&self.server.options()).await.map_err(|error| match error {
            ConnectError::NoCluster => {
                anyhow!("{error}\npass --kubeconfig FILE, or --from PATH to run on manifest files")
            }
            other => other.into(),
        })?;
        Ok(Cluster::of(server))
    }
}

impl Cluster {
    pub fn of(server: ApiServer) -> Self {
        Self {
            description: format!("context `{}` at {}", server.context(), server.url()),
            default_namespace: server.default_namespace().to_owned(),
            authority: server.authority(),
            source: Arc::new(server),
            files: None,
        }
    }
}

fn open_in_memory(from: Vec<PathBuf>, clock: Clock) -> Result<Cluster> {
    let names: Vec<_> = from.iter().map(|path| path.to_string_lossy()).collect();
    let description = format!("an in-memory cluster from {}", names.join(", "));
    // Stdin and the pipe behind `<(helm template …)` can be read only once.
    let is_stream = |path: &PathBuf| path == Path::new("-") || path.exists() && !path.is_file() && !path.is_dir();
    let (streams, paths): (Vec<_>, Vec<_>) = from.into_iter().partition(is_stream);
    let cluster = MemoryCluster::new(clock);
    let mut files = ManifestFiles::new(cluster.clone(), paths, read(&streams)?);
    files.sync()?;
    Ok(Cluster {
        source: Arc::new(cluster),
        description,
        default_namespace: "default".to_owned(),
        authority: None,
        files: Some(files),
    })
}

fn read(paths: &[PathBuf]) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    for path in paths {
        if path == Path::new("-") {
            manifests.read_stream("stdin", io::stdin())?;
        } else {
            manifests.read_path(path)?;
        }
    }
    Ok(manifests)
}

pub fn parse_namespace(text: &str) -> Result<String, String> {
    let pattern = Pattern::try_from(text.to_owned())?;
    pattern.check_namespace()?;
    pattern.literal().map(str::to_owned).ok_or_else(|| "it takes one namespace, not a pattern".to_owned())
}
