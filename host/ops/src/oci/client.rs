//! The requests to one repository. Each error is a message for the user.

use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, header};
use kubehook_capabilities::http::certificates_in;
use kubehook_cluster::USER_AGENT;
use kubehook_cluster::proxy::{Proxies, Proxy};
use kubehook_cluster::text::root_cause;
use oci_client::manifest::{IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use reqwest::{Certificate, Client, RequestBuilder, Response, Url};

use super::auth::{TokenService, authorized};
use super::credentials;
use super::digest::digest_of;
use super::layout::{Layer, MANIFEST, MAX_MANIFEST_BYTES};
use super::options::RegistryOptions;
use super::reference::Reference;
use super::reply::{self, MAX_SILENCE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An upload gets a second for each piece of this size, beside the time for the reply.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 32 << 10;
const CHUNK_BYTES: usize = 4 << 20;
const BLOB: &str = "application/octet-stream";

/// What a client asks a token for.
#[derive(Clone, Copy)]
pub enum Access {
    Pull,
    Push,
}

pub struct RepositoryClient {
    client: Client,
    reference: oci_client::Reference,
    /// The repository's URL, which ends in a slash.
    base: Url,
    access: Access,
    /// The credentials to try, in order. There is at least one, which may be anonymous.
    credentials: Vec<RegistryAuth>,
    /// The answer to the registry's last challenge.
    authorization: RegistryAuth,
}

impl RepositoryClient {
    pub async fn open(reference: &Reference, access: Access, options: &RegistryOptions) -> Result<Self, String> {
        let reference = reference.0.clone();
        let options = options.clone();
        let open = move || {
            let client = client(&options)?;
            let base = base_url(&reference, &options)?;
            let mut credentials = credentials::find(reference.registry(), reference.repository())?;
            if credentials.is_empty() {
                credentials.push(RegistryAuth::Anonymous);
            }
            Ok(Self { client, reference, base, access, credentials, authorization: RegistryAuth::Anonymous })
        };
        tokio::task::spawn_blocking(open).await.map_err(|error| error.to_string())?
    }

    pub async fn push(&mut self, blobs: &[&[u8]], manifest: &[u8]) -> Result<(), String> {
        for blob in blobs {
            // Some registries take no chunks, and others limit the size of a request.
            let location = self.open_upload().await?;
            match self.finish_upload(location, blob, blob).await {
                Err(problem) if blob.len() > CHUNK_BYTES => {
                    self.upload_in_chunks(blob)
                        .await
                        .map_err(|second| format!("{problem}\nand in chunks, {second}"))?;
                }
                result => result?,
            }
        }
        self.put(&self.manifest_url(), MANIFEST, manifest).await
    }

    async fn open_upload(&mut self) -> Result<Url, String> {
        let uploads = format!("{}blobs/uploads/", self.base);
        upload_location(&self.send(|client| client.post(&uploads).header(header::CONTENT_LENGTH, 0)).await?)
    }

    async fn upload_in_chunks(&mut self, blob: &[u8]) -> Result<(), String> {
        let mut location = self.open_upload().await?;
        for (index, chunk) in blob.chunks(CHUNK_BYTES).enumerate() {
            let start = index * CHUNK_BYTES;
            let range = format!("{start}-{}", start + chunk.len() - 1);
            let chunk = Bytes::copy_from_slice(chunk);
            let patch = |client: &Client| {
                let request = client.patch(location.clone()).header(header::CONTENT_TYPE, BLOB);
                request.header(header::CONTENT_RANGE, &range).body(chunk.clone())
            };
            location = upload_location(&self.send(patch).await?)?;
        }
        self.finish_upload(location, blob, &[]).await
    }

    /// Sends what is left of `blob`, with the digest of all of it.
    async fn finish_upload(&mut self, mut location: Url, blob: &[u8], rest: &[u8]) -> Result<(), String> {
        location.query_pairs_mut().append_pair("digest", &digest_of(blob));
        self.put(location.as_str(), BLOB, rest).await
    }

    pub async fn manifest(&mut self) -> Result<Vec<u8>, String> {
        // Image types are accepted too. Otherwise a reference to a container image would be reported as not found.
        let types = [MANIFEST, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
        let url = self.manifest_url();
        let reply = self.send(|client| client.get(&url).header(header::ACCEPT, types.join(", "))).await?;
        reply::read_document(reply, "manifest", MAX_MANIFEST_BYTES).await
    }

    /// Fetches a layer by its digest alone, so a manifest cannot send the host to a URL of its choice.
    pub async fn blob(&mut self, layer: &Layer, progress: impl Fn(usize)) -> Result<Vec<u8>, String> {
        let url = format!("{}blobs/{}", self.base, layer.digest);
        let reply = self.send(|client| client.get(&url)).await?;
        let too_long = || format!("the module is longer than the {} bytes that its manifest gives", layer.size);
        reply::read(reply, layer.size, progress).await?.ok_or_else(too_long)
    }

    fn manifest_url(&self) -> String {
        format!("{}manifests/{}", self.base, self.reference.digest().or(self.reference.tag()).unwrap_or("latest"))
    }

    async fn put(&mut self, url: &str, content_type: &str, body: &[u8]) -> Result<(), String> {
        let body = Bytes::copy_from_slice(body);
        self.send(|client| {
            client
                .put(url)
                .header(header::CONTENT_TYPE, content_type)
                .header(header::CONTENT_LENGTH, body.len())
                .body(body.clone())
        })
        .await
        .map(drop)
    }

    /// Makes a request that must succeed. After a challenge, which an expired token causes too, each credential is tried.
    async fn send(&mut self, request: impl Fn(&Client) -> RequestBuilder) -> Result<Response, String> {
        let mut reply = self.send_once(request(&self.client)).await?;
        if reply.status() == StatusCode::UNAUTHORIZED && self.is_own(reply.url()) {
            let service = TokenService::named_by(&reply);
            for credentials in self.credentials.clone() {
                let Some(answer) = self.answer(service.as_ref(), credentials).await? else { continue };
                self.authorization = answer;
                reply = self.send_once(request(&self.client)).await?;
                if !matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                    break;
                }
            }
        }
        match reply.status() {
            status if status.is_success() => Ok(reply),
            StatusCode::UNAUTHORIZED => Err(self.unauthorized(reply::message(reply).await)),
            _ => Err(reply::refusal(reply).await),
        }
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<Response, String> {
        let request = request.build().map_err(|error| root_cause(&error.without_url()))?;
        let size = request.body().and_then(|body| body.as_bytes()).map_or(0, |body| body.len() as u64);
        let auth = if self.is_own(request.url()) { &self.authorization } else { &RegistryAuth::Anonymous };
        let request = authorized(RequestBuilder::from_parts(self.client.clone(), request), auth);
        reply::within(MAX_SILENCE + Duration::from_secs(size / MIN_UPLOAD_BYTES_PER_SECOND), request.send()).await
    }

    /// A redirect or an upload may lead to another host, which neither gets credentials nor can ask for them.
    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    /// What to authorize with, or `None` if the token service refuses `credentials`.
    async fn answer(
        &self,
        service: Option<&TokenService>,
        credentials: RegistryAuth,
    ) -> Result<Option<RegistryAuth>, String> {
        let Some(service) = service else { return Ok(Some(credentials)) };
        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", self.reference.repository());
        Ok(service.token(&self.client, &scope, &credentials).await?.map(RegistryAuth::Bearer))
    }

    fn unauthorized(&self, message: Option<String>) -> String {
        let problem = if self.credentials == [RegistryAuth::Anonymous] { "wants" } else { "refused the" };
        let message = message.map(|message| format!(": {message}")).unwrap_or_default();
        let registry = self.reference.registry();
        format!("the registry {problem} credentials{message}\nrun `docker login {registry}`, or set DOCKER_CONFIG")
    }
}

fn upload_location(reply: &Response) -> Result<Url, String> {
    let location = reply.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
    let url = location.and_then(|location| reply.url().join(location).ok());
    url.ok_or_else(|| "the registry gave no location for the upload".to_owned())
}

fn base_url(reference: &oci_client::Reference, options: &RegistryOptions) -> Result<Url, String> {
    let registry = reference.registry();
    let host = registry.split(':').next().unwrap_or_default();
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback());
    let is_plain = options.plain_http.iter().any(|plain| plain == registry) || is_loopback && options.ca.is_none();
    let scheme = if is_plain { "http" } else { "https" };
    let url = format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository());
    Url::parse(&url).map_err(|error| format!("{registry} is not a registry's address: {error}"))
}

fn client(options: &RegistryOptions) -> Result<Client, String> {
    // reqwest panics if the process has no default crypto provider.
    #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    if rustls_native_certs::load_native_certs().certs.is_empty() {
        return Err(
            "this system trusts no certificate authority\ninstall ca-certificates, or set SSL_CERT_FILE".to_owned()
        );
    }
    let proxies = Proxies::from_environment();
    let proxy = reqwest::Proxy::custom(move |url| proxies.for_url(&url.as_str().parse().ok()?).map(Proxy::secret_url));
    let builder = Client::builder().user_agent(USER_AGENT).proxy(proxy);
    let builder = builder.connect_timeout(CONNECT_TIMEOUT).tls_certs_merge(authorities(options)?);
    builder.build().map_err(|error| root_cause(&error))
}

fn authorities(options: &RegistryOptions) -> Result<Vec<Certificate>, String> {
    let Some(file) = &options.ca else { return Ok(Vec::new()) };
    let unusable = |problem| format!("cannot use {} as --registry-ca: {problem}", file.display());
    let found = certificates_in(file).map_err(unusable)?;
    found.iter().map(|der| Certificate::from_der(der).map_err(|error| unusable(root_cause(&error)))).collect()
}
