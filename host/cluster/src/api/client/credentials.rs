//! Gathers what a profile authenticates with: from its own text, from its files, or from its command.

use std::path::Path;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use kube::config::{AuthInfo, ExecConfig};
use secrecy::ExposeSecret;

use super::exec;
use super::kubeconfig::Profile;
use crate::bounded::{self, MAX_CREDENTIALS_BYTES};
use crate::yaml;

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub tls: TlsFiles,
    /// When the command must run again.
    pub expiry: Option<SystemTime>,
}

/// PEM texts.
#[derive(Clone, Default, PartialEq)]
pub struct TlsFiles {
    pub authorities: Option<Vec<u8>>,
    pub certificate: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl Credentials {
    pub async fn gather(profile: &Profile) -> Result<Self, String> {
        let Profile { cluster, user, .. } = profile;
        let authorities = pem(
            "certificate-authority",
            &cluster.certificate_authority,
            cluster.certificate_authority_data.as_deref(),
        )?;
        if let Some(exec) = command(user) {
            let issued = exec::run(exec, cluster, authorities.as_deref()).await?;
            return Ok(Self {
                expiry: issued.expiry(),
                authorization: issued.token.as_deref().map(bearer).transpose()?,
                tls: TlsFiles {
                    authorities,
                    certificate: issued.client_certificate_data.map(String::into_bytes),
                    key: issued.client_key_data.map(String::into_bytes),
                },
            });
        }
        let certificate = pem("client-certificate", &user.client_certificate, user.client_certificate_data.as_deref())?;
        let key = match certificate {
            Some(_) => {
                pem("client-key", &user.client_key, user.client_key_data.as_ref().map(ExposeSecret::expose_secret))?
            }
            None => None,
        };
        Ok(Self { authorization: authorization(user)?, tls: TlsFiles { authorities, certificate, key }, expiry: None })
    }
}

/// The user's command. It is not run if the user has any other credential.
pub fn command(user: &AuthInfo) -> Option<&ExecConfig> {
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    user.exec.as_ref().filter(|_| !has_certificate && !has_authorization(user))
}

pub fn has_authorization(user: &AuthInfo) -> bool {
    user.token.is_some() || user.token_file.is_some() || user.username.is_some()
}

fn authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, String> {
    if let Some(name) = &user.username {
        let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
        return header("Basic", &BASE64_STANDARD.encode(format!("{name}:{password}"))).map(Some);
    }
    // The file is the one that gets renewed, so the token beside it counts only if the file cannot be read.
    match (user.token_file.as_deref().map(token_in), &user.token) {
        (Some(Ok(token)), _) => bearer(&token).map(Some),
        (_, Some(token)) => bearer(token.expose_secret()).map(Some),
        (Some(Err(problem)), None) => Err(problem),
        (None, None) => Ok(None),
    }
}

fn token_in(path: &str) -> Result<String, String> {
    let bytes = read(path)?;
    match yaml::decode(&bytes).map_err(|error| format!("cannot read {path}: {error}"))?.trim() {
        "" => Err(format!("the token file {path} is empty")),
        token => Ok(token.to_owned()),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    header("Bearer", token)
}

fn header(scheme: &str, credential: &str) -> Result<HeaderValue, String> {
    let value = HeaderValue::try_from(format!("{scheme} {credential}"));
    let mut value = value.map_err(|_| "the token holds a line end or another control character")?;
    value.set_sensitive(true);
    Ok(value)
}

/// The content of the file that `key` names, or of `KEY-data`.
fn pem(key: &str, path: &Option<String>, data: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| {
        BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).map_err(|_| format!("`{key}-data` is not base64"))
    };
    data.map(decode).or_else(|| path.as_deref().map(read)).transpose()
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    bounded::read_file(Path::new(path), MAX_CREDENTIALS_BYTES).map_err(|error| format!("cannot read {path}: {error}"))
}
