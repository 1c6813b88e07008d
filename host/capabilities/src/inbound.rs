//! Converts an inbound HTTP request to the WIT's types, and the plugin's response back.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, PROXY_AUTHORIZATION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use wasmtime::component::{ComponentType, Lift};

use crate::http::{MAX_BODY_BYTES, MAX_HEADERS, headers_to_strings};

/// The parameters of `on-request`: the query, the headers and the body.
pub type Parameters = (String, Vec<(String, String)>, Vec<u8>);

/// The WIT's `response`.
#[derive(ComponentType, Lift)]
#[component(record)]
pub struct WitResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

pub fn parameters(request: &Request<Bytes>) -> Parameters {
    let headers = request.headers().iter().filter(|(name, _)| ![AUTHORIZATION, PROXY_AUTHORIZATION].contains(name));
    (request.uri().query().unwrap_or_default().to_owned(), headers_to_strings(headers), request.body().to_vec())
}

impl WitResponse {
    /// Checks the response. Headers for framing and for the connection are dropped, since the host sets those.
    pub fn into_response(self) -> Result<Response<Bytes>, String> {
        if self.body.len() > MAX_BODY_BYTES || self.headers.len() > MAX_HEADERS {
            return Err(format!("it has more than {} MiB or {MAX_HEADERS} headers", MAX_BODY_BYTES >> 20));
        }
        let status = StatusCode::from_u16(self.status).ok().filter(|status| (200..600).contains(&status.as_u16()));
        let mut response = Response::new(self.body.into());
        *response.status_mut() = status.ok_or_else(|| format!("its status is {}, not 200 to 599", self.status))?;
        for (name, value) in self.headers {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = parsed.ok_or("a header has a name or a value that HTTP does not allow")?;
            if ![CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE].contains(&name) {
                response.headers_mut().append(name, value);
            }
        }
        Ok(response)
    }
}
