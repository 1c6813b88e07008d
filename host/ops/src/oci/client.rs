//! The requests to one repository. Each error is a message for the user.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures::TryStreamExt;
use http::HeaderValue;
use kubehook_capabilities::http::certificates_in;
use kubehook_cluster::text::root_cause;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError as Error;
use oci_client::manifest::{IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};

use super::credentials;
use super::digest::digest_of;
use super::layout::{Layer, MANIFEST};
use super::options::RegistryOptions;
use super::reference::Reference;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub struct RepositoryClient {
    client: Client,
    reference: oci_client::Reference,
    credentials: RegistryAuth,
}

impl RepositoryClient {
    pub async fn open(Reference(reference): &Reference, options: &RegistryOptions) -> Result<Self, String> {
        let reference = reference.clone();
        let options = options.clone();
        let open = move || {
            let client = client(reference.registry(), &options)?;
            let credentials = credentials::find(reference.registry())?;
            Ok(Self { client, reference, credentials })
        };
        tokio::task::spawn_blocking(open).await.map_err(|error| error.to_string())?
    }

    pub async fn push(&self, blobs: &[&[u8]], manifest: &[u8]) -> Result<(), String> {
        let Self { client, reference, credentials } = self;
        let push = async {
            client.auth(reference, credentials, RegistryOperation::Push).await?;
            for blob in blobs {
                client.push_blob(reference, blob.to_vec(), &digest_of(blob)).await?;
            }
            client.push_manifest_raw(reference, manifest.to_vec(), HeaderValue::from_static(MANIFEST)).await
        };
        push.await.map(drop).map_err(|error| self.explain(error))
    }

    pub async fn manifest(&self) -> Result<Vec<u8>, String> {
        let Self { client, reference, credentials } = self;
        // Image types are accepted too. Otherwise a reference to a container image would be reported as not found.
        let types = [MANIFEST, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
        let pull = async {
            client.auth(reference, credentials, RegistryOperation::Pull).await?;
            client.pull_manifest_raw(reference, credentials, &types).await
        };
        pull.await.map(|(manifest, _)| manifest.into()).map_err(|error| self.explain(error))
    }

    /// Fetches a layer by its digest alone, so a manifest cannot send the host to a URL of its choice.
    pub async fn blob(&self, layer: &Layer, progress: impl Fn(usize)) -> Result<Vec<u8>, String> {
        let opened = self.client.pull_blob_stream(&self.reference, layer.digest.as_str()).await;
        let mut chunks = opened.map_err(|error| self.explain(error))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| root_cause(&error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > layer.size {
                return Err(format!("the module is longer than the {} bytes that its manifest gives", layer.size));
            }
            progress(bytes.len());
        }
        Ok(bytes)
    }

    fn explain(&self, error: Error) -> String {
        match error {
            Error::UnauthorizedError { .. }
            | Error::AuthenticationFailure(_)
            | Error::ServerError { code: 401, .. } => {
                let problem = if self.credentials == RegistryAuth::Anonymous { "wants" } else { "refused the" };
                let registry = self.reference.registry();
                format!("the registry {problem} credentials\nrun `docker login {registry}`, or set DOCKER_CONFIG")
            }
            Error::RegistryError { envelope, .. } => {
                let messages: Vec<_> = envelope.errors.into_iter().map(|error| error.message).collect();
                format!("the registry answered: {}", messages.join("; "))
            }
            Error::ServerError { code, .. } => format!("the registry answered {code}"),
            // This error's text quotes the response, which may hold a token.
            Error::RegistryTokenDecodeError(_) => "the registry's token cannot be read".to_owned(),
            Error::RequestError(error) => match error.status() {
                Some(status) => format!("the registry answered {status}"),
                None => format!("cannot reach the registry: {}", root_cause(&error.without_url())),
            },
            other => root_cause(&other),
        }
    }
}

fn client(registry: &str, options: &RegistryOptions) -> Result<Client, String> {
    // oci-client panics if the process has no default crypto provider, or trusts no certificate authority.
    #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    if rustls_native_certs::load_native_certs().certs.is_empty() {
        return Err(
            "this system trusts no certificate authority\ninstall ca-certificates, or set SSL_CERT_FILE".to_owned()
        );
    }
    let host = registry.split(':').next().unwrap_or_default();
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback());
    let is_plain = options.plain_http.iter().any(|plain| plain == registry) || is_loopback && options.ca.is_none();
    let config = ClientConfig {
        protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: authorities(options)?,
        connect_timeout: Some(CONNECT_TIMEOUT),
        read_timeout: Some(READ_TIMEOUT),
        user_agent: concat!("kubehook/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    Client::try_from(config).map_err(|error| root_cause(&error))
}

fn authorities(options: &RegistryOptions) -> Result<Vec<Certificate>, String> {
    let Some(file) = &options.ca else { return Ok(Vec::new()) };
    let found = certificates_in(file)
        .map_err(|problem| format!("cannot use {} as --registry-ca: {problem}", file.display()))?;
    Ok(found.iter().map(|der| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() }).collect())
}
