//! Finding the cluster as kubectl does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{HeaderValue, header};
use kube::Config;
use kube::config::KubeConfigOptions;
use sha2::{Digest, Sha256};

use super::ApiServer;
use super::kubeconfig::{self, describe};
use crate::{Reason, SourceError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const USER_AGENT: &str = concat!("kubehook/", env!("CARGO_PKG_VERSION"));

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
        let file = options.kubeconfig.clone().map(PathBuf::into_os_string);
        let file = file.or_else(|| std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty())).map(PathBuf::from);
        let file = file.or_else(|| Some(std::env::home_dir()?.join(".kube/config")).filter(|path| path.exists()));
        let origin = file
            .as_ref()
            .map_or("the Pod's service account".to_owned(), |path| format!("kubeconfig {}", path.display()));
        let unusable = |problem: String| ConnectError::Config { origin: origin.clone(), problem };

        let (mut config, context) = if let Some(file) = &file {
            from_kubeconfig(file, options).await.map_err(unusable)?
        } else if options.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            (Config::incluster().map_err(|error| unusable(error.to_string()))?, "in-cluster".to_owned())
        } else {
            return Err(ConnectError::NoCluster);
        };
        // Informers have their own backoff and their own deadline for a silent connection.
        config.default_retry = false;
        config.read_timeout = None;
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        let url = without_credentials(&config.cluster_url);
        let authority = config.root_cert.as_ref().map(|bundle| format!("{:x}", Sha256::digest(bundle.concat())));
        let client = kube::Client::try_from(config).map_err(|error| unusable(error.to_string()))?;

        let server = Self { client, url, context, authority, impersonated: None };
        match server.check_connection().await {
            Ok(()) => Ok(server),
            Err(error) => Err(ConnectError::Server { context: server.context, error }),
        }
    }

    async fn check_connection(&self) -> Result<(), SourceError> {
        let silent = format!("the API server at {} did not answer within {CONNECT_TIMEOUT:?}", self.url);
        let answer = tokio::time::timeout(CONNECT_TIMEOUT, self.fetch_discovery("/api")).await;
        match answer.map_err(|_| SourceError::new(Reason::Silent, silent))? {
            // A busy server is still the right server, and informers wait for it.
            Err(error) if error.reason != Reason::Unavailable => Err(error),
            _ => Ok(()),
        }
    }
}

/// `file` is a list of paths if it comes from `KUBECONFIG`.
async fn from_kubeconfig(file: &Path, options: &ConnectOptions) -> Result<(Config, String), String> {
    let is_list = options.kubeconfig.is_none() && std::env::var_os("KUBECONFIG").is_some_and(|paths| paths == file);
    let kubeconfig = match is_list {
        true => kubeconfig::read(std::env::split_paths(file).filter(|path| !path.as_os_str().is_empty()))?,
        false => kubeconfig::read([file])?,
    };
    let known: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let context = match options.context.as_ref().or(kubeconfig.current_context.as_ref()) {
        Some(context) if known.contains(&context.as_str()) => context.clone(),
        _ if known.is_empty() => return Err("it has no contexts".to_owned()),
        Some(context) => return Err(format!("it has no context `{context}`, only {}", known.join(", "))),
        None => return Err(format!("it has no current-context; choose one of {}", known.join(", "))),
    };
    kubeconfig::check_named_files(&kubeconfig, &context)?;
    let choice = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
    Ok((Config::from_custom_kubeconfig(kubeconfig, &choice).await.map_err(describe)?, context))
}

fn without_credentials(url: &http::Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}
