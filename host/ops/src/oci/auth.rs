//! Answers a registry's challenge, with a password or with a token from the service that the challenge names.

use http::{StatusCode, header};
use http_auth::ChallengeParser;
use oci_client::secrets::RegistryAuth;
use reqwest::{Client, RequestBuilder, Response};
use serde::Deserialize;

use super::reply::{self, MAX_SILENCE};

const MAX_TOKEN_REPLY_BYTES: u64 = 1 << 20;

/// Where to get a token.
pub struct TokenService {
    realm: String,
    service: Option<String>,
}

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl TokenService {
    /// The service in a reply's `Bearer` challenge. Without one, the registry takes the password itself.
    pub fn named_by(reply: &Response) -> Option<Self> {
        let headers = reply.headers().get_all(header::WWW_AUTHENTICATE).into_iter().flat_map(|value| value.to_str());
        let mut challenges = headers.flat_map(|value| ChallengeParser::new(value).map_while(Result::ok));
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer"))?;
        let parameter = |wanted: &str| {
            bearer
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.to_unescaped())
        };
        Some(Self { realm: parameter("realm")?, service: parameter("service") })
    }

    /// A token for `scope`, or `None` if the service refuses the credentials.
    pub async fn token(&self, client: &Client, scope: &str, user: &RegistryAuth) -> Result<Option<String>, String> {
        let request = client.get(&self.realm).query(&[("scope", Some(scope)), ("service", self.service.as_deref())]);
        let reply = reply::within(MAX_SILENCE, authorized(request, user).send()).await?;
        match reply.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
            status if !status.is_success() => return Err(format!("the registry's token service answered {status}")),
            _ => {}
        }
        let body = reply::read_document(reply, "token", MAX_TOKEN_REPLY_BYTES).await?;
        // The parser's error is left out, since it can quote the token.
        let tokens = serde_json::from_slice(&body).map(|TokenReply { token, access_token }| [token, access_token]);
        let token = tokens.into_iter().flatten().flatten().find(|token| !token.is_empty());
        token.map(Some).ok_or_else(|| "the registry's token cannot be read".to_owned())
    }
}

/// Adds the `Authorization` header, which reqwest drops on a redirect to another host.
pub fn authorized(request: RequestBuilder, auth: &RegistryAuth) -> RequestBuilder {
    match auth {
        RegistryAuth::Anonymous => request,
        RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
        RegistryAuth::Bearer(token) => request.bearer_auth(token),
    }
}
