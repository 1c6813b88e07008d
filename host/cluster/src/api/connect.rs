//! Finding the cluster as kubectl does.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::config::Cluster;

use super::ApiServer;
use super::client::{Client, Kubeconfigs, Profile};
use crate::{Reason, SourceError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which cluster to use. By default: `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    /// The kubeconfig file to use instead of the default ones.
    pub kubeconfig: Option<PathBuf>,
    /// The context to use instead of the current one.
    pub context: Option<String>,
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// No kubeconfig and no service account was found.
    #[error("no cluster is configured: KUBECONFIG is not set, ~/.kube/config does not exist, and this is not a Pod")]
    NoCluster,
    /// The configuration cannot be used.
    #[error("cannot use {origin}: {problem}")]
    Config {
        /// Where the configuration came from.
        origin: String,
        /// What is wrong with the configuration.
        problem: String,
    },
    /// The server did not answer, or refused the credentials.
    #[error("context `{context}`: {error}")]
    Server {
        /// The context that was tried.
        context: String,
        /// The error of the first request.
        error: SourceError,
    },
}

impl ApiServer {
    /// Reads the configuration, and checks that the server answers and accepts the credentials.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (origin, profile) = find_profile(options)?;
        let client = Client::new(profile).await.map_err(|problem| ConnectError::Config { origin, problem })?;
        let server = Self::new(client);
        match server.check_connection().await {
            Ok(()) => Ok(server),
            Err(error) => Err(ConnectError::Server { context: server.context().to_owned(), error }),
        }
    }

    async fn check_connection(&self) -> Result<(), SourceError> {
        let silent = format!("the API server at {} did not answer within {CONNECT_TIMEOUT:?}", self.client.url());
        let impatient = Self { patience: Duration::ZERO, ..self.clone() };
        let answer = tokio::time::timeout(CONNECT_TIMEOUT, impatient.fetch_discovery("/api")).await;
        match answer.map_err(|_| SourceError::new(Reason::Silent, silent))? {
            // A busy server is still the right server, and informers wait for it.
            Err(error) if error.reason != Reason::Unavailable => Err(error),
            _ => Ok(()),
        }
    }
}

/// Returns where the profile is from, and the profile.
fn find_profile(options: &ConnectOptions) -> Result<(String, Profile), ConnectError> {
    let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
    let is_named = options.kubeconfig.is_some() || listed.is_some();
    let paths: Vec<PathBuf> = match (&options.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(listed)) => std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect(),
        (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    let origin_of = |paths: &[PathBuf]| {
        format!("kubeconfig {}", paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(":"))
    };
    let mut files = Kubeconfigs::default();
    let mut has_file = false;
    for path in &paths {
        match files.read(path) {
            Ok(()) => has_file = true,
            Err(error) if error.kind() == io::ErrorKind::NotFound && options.kubeconfig.is_none() => {}
            Err(error) => {
                return Err(ConnectError::Config {
                    origin: origin_of(std::slice::from_ref(path)),
                    problem: error.to_string(),
                });
            }
        }
    }
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty());
    let (origin, profile) = match has_file {
        _ if is_in_pod && files.is_empty() && options.context.is_none() => {
            ("the Pod's service account".to_owned(), pod_profile())
        }
        true => (origin_of(&paths), files.profile(options.context.as_deref())),
        false if is_named => (origin_of(&paths), Err("there is no such file".to_owned())),
        false => return Err(ConnectError::NoCluster),
    };
    match profile {
        Ok(profile) => Ok((origin, profile)),
        Err(problem) => Err(ConnectError::Config { origin, problem }),
    }
}

fn pod_profile() -> Result<Profile, String> {
    let config = kube::Config::incluster().map_err(|error| error.to_string())?;
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: config.root_cert_file.as_deref().map(Path::to_string_lossy).map(String::from),
        ..Cluster::default()
    };
    let namespace = config.default_namespace.trim().to_owned();
    Ok(Profile { context: "in-cluster".to_owned(), namespace, cluster, user: config.auth_info })
}
