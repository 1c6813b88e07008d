//! An HTTP client that connects and authenticates as kubectl does, and keeps its credentials current.
//!
//! Files are read again every minute, after a 401, and after a connection has failed. A command runs again once its
//! credential has expired, and after a 401. All requests share one renewal, which goes on if they are cancelled.
//! If renewed files cannot be used, the last good credentials stay.
//!
//! `tests/e2e/connecting` gives kubectl and kubehook the same files and environment, and compares the user as whom each
//! reaches a real API server.

mod credentials;
mod exec;
mod kubeconfig;
mod tls;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::{HeaderMap, Request, Response, StatusCode, Uri, header};
use kube::client::Body;
use kube::config::{AuthInfo, Cluster};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tracing::debug;

use self::credentials::Credentials;
pub use self::kubeconfig::{Kubeconfigs, Profile};
use crate::proxy::Proxies;
use crate::text::root_cause;
use crate::{Reason, SourceError};

const REREAD_FILES_EVERY: Duration = Duration::from_secs(60);
/// The shortest time between the starts of two runs of a command.
const COMMAND_INTERVAL: Duration = Duration::from_secs(1);
/// A renewal that takes longer counts as a failure to authenticate, until it ends.
const SLOW_RENEWAL: Duration = Duration::from_secs(10);

pub struct Client {
    profile: Profile,
    url: Uri,
    shown_url: String,
    proxies: Proxies,
    /// The profile's own impersonation. A request that names a user itself gets none of it.
    impersonation: HeaderMap,
    state: Mutex<State>,
}

struct State {
    session: Arc<Session>,
    renewal: Option<Renewal>,
    /// When the last renewal began, or was due to.
    renewed: Instant,
}

type Renewal = Shared<BoxFuture<'static, Result<Arc<Session>, String>>>;

/// One set of credentials, and the connections that were made with them.
struct Session {
    credentials: Credentials,
    http: kube::Client,
    began: Instant,
    /// Whether a failure has shown that the credentials may be out of date.
    is_suspect: AtomicBool,
}

impl Client {
    /// Reads the credentials, which may wait for a person to log in.
    pub async fn new(mut profile: Profile) -> Result<Arc<Self>, String> {
        let url = transport::server_url(profile.cluster.server.as_deref().unwrap_or_default())?;
        let proxy = profile.cluster.proxy_url.as_deref().map(str::parse).transpose();
        let proxy = proxy.map_err(|error| format!("in `proxy-url`: {error}"))?;
        let proxies = proxy.map_or_else(Proxies::from_environment, Proxies::only);
        let impersonation = transport::impersonation(&profile.user)?;
        // Credentials are never sent in clear text.
        if url.scheme_str() == Some("http") {
            profile.user = AuthInfo::default();
            profile.cluster = Cluster::default();
        }
        let renewed = Instant::now();
        let credentials = Credentials::gather(&profile).await?;
        let http = transport::build(&profile, &url, &proxies, &credentials.tls)?;
        let state = Mutex::new(State { session: Session::new(credentials, http), renewal: None, renewed });
        Ok(Arc::new(Self { profile, shown_url: without_credentials(&url), url, proxies, impersonation, state }))
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The server's URL, with no credentials.
    pub fn url(&self) -> &str {
        &self.shown_url
    }

    /// The SHA-256 digest of the authorities that the server is now verified with, if any are configured.
    pub fn authority(&self) -> Option<String> {
        let session = Arc::clone(&self.state.lock().session);
        let trusted = tls::certificates(session.credentials.tls.authorities.as_ref()?);
        Some(format!("{:x}", trusted.iter().fold(Sha256::new(), Digest::chain_update).finalize()))
    }

    /// Whether requests have been waiting long for new credentials.
    pub fn is_renewal_slow(&self) -> bool {
        let state = self.state.lock();
        state.renewal.is_some() && state.renewed.elapsed() > SLOW_RENEWAL
    }

    /// Sends a request. After a 401, which has no effect, it is sent once more if there are other credentials now.
    pub async fn send(self: &Arc<Self>, request: &Request<Vec<u8>>) -> Result<Response<Body>, SourceError> {
        let session = self.session().await?;
        let response = self.send_in(&session, request).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let renewed = self.session().await?;
        if renewed.credentials == session.credentials { Ok(response) } else { self.send_in(&renewed, request).await }
    }

    async fn send_in(&self, session: &Session, request: &Request<Vec<u8>>) -> Result<Response<Body>, SourceError> {
        let mut request = request.clone().map(|body| if body.is_empty() { Body::empty() } else { body.into() });
        let headers = request.headers_mut();
        if !headers.contains_key("impersonate-user") {
            headers.extend(self.impersonation.clone());
        }
        headers.extend(session.credentials.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let result = session.http.send(request).await;
        let may_be_outdated = match &result {
            Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
            // A rotated certificate can show as a failed handshake. A command is not run for a mere outage.
            Err(_) => !self.has_command(),
        };
        if may_be_outdated {
            session.is_suspect.store(true, Relaxed);
        }
        result.map_err(|error| match &error {
            kube::Error::Service(cause) if cause.is::<kube::client::AuthError>() => no_credentials(&cause.to_string()),
            _ => self.unreachable(&error),
        })
    }

    pub fn unreachable(&self, error: &kube::Error) -> SourceError {
        let message = format!("cannot reach the API server at {}: {}", self.url(), root_cause(error));
        SourceError::new(Reason::Unreachable, message)
    }

    fn has_command(&self) -> bool {
        credentials::command(&self.profile.user).is_some()
    }

    /// The current session, or the next one if a renewal is due.
    async fn session(self: &Arc<Self>) -> Result<Arc<Session>, SourceError> {
        let renewal = {
            let mut state = self.state.lock();
            if !self.is_due(&state.session) {
                return Ok(Arc::clone(&state.session));
            }
            match &state.renewal {
                Some(running) => running.clone(),
                None => self.start_renewal(&mut state),
            }
        };
        renewal.await.map_err(|problem| no_credentials(&problem))
    }

    fn is_due(&self, session: &Session) -> bool {
        let age = session.began.elapsed();
        // A credential that seems to have expired on arrival is still tried, since this machine's clock may be wrong.
        let has_expired = |expiry| age >= COMMAND_INTERVAL && expiry <= SystemTime::now();
        session.is_suspect.load(Relaxed)
            || session.credentials.expiry.is_some_and(has_expired)
            || age >= REREAD_FILES_EVERY && !self.has_command()
    }

    fn start_renewal(self: &Arc<Self>, state: &mut State) -> Renewal {
        let wait =
            if self.has_command() { COMMAND_INTERVAL.saturating_sub(state.renewed.elapsed()) } else { Duration::ZERO };
        state.renewed = Instant::now() + wait;
        let client = Arc::clone(self);
        let old = Arc::clone(&state.session);
        let task = tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            let result = client.renew(&old).await;
            let mut state = client.state.lock();
            // A 401 may have come from an aggregated API alone, so credentials that have not expired are tried again.
            old.is_suspect.store(false, Relaxed);
            state.renewal = None;
            result.inspect(|session| state.session = Arc::clone(session))
        });
        let renewal = task.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string()))).boxed().shared();
        state.renewal.insert(renewal).clone()
    }

    async fn renew(&self, old: &Session) -> Result<Arc<Session>, String> {
        let renewed = Credentials::gather(&self.profile).await.and_then(|credentials| {
            // An open connection keeps the certificate that it was made with, so other TLS files need a new pool.
            let http = match credentials.tls == old.credentials.tls {
                true => old.http.clone(),
                false => transport::build(&self.profile, &self.url, &self.proxies, &credentials.tls)?,
            };
            Ok(Session::new(credentials, http))
        });
        match renewed {
            // A file may be half written, or have been removed on purpose.
            Err(problem) if !self.has_command() => {
                debug!("keeping the credentials that were read before: {problem}");
                Ok(Session::new(old.credentials.clone(), old.http.clone()))
            }
            other => other,
        }
    }
}

impl Session {
    fn new(credentials: Credentials, http: kube::Client) -> Arc<Self> {
        Arc::new(Self { credentials, http, began: Instant::now(), is_suspect: AtomicBool::new(false) })
    }
}

fn without_credentials(url: &Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/'))
}

fn no_credentials(problem: &str) -> SourceError {
    SourceError::new(Reason::Unauthenticated, format!("cannot get credentials: {problem}"))
}
