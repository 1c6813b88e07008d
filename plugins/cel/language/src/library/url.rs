//! URLs as Go reads them. A parser of the WHATWG's standard would lower-case hosts, drop default ports and resolve paths.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::Overload;
use super::strings::go_quote;
use crate::Value::{self, String as Text};
use crate::map::Map;
use crate::{Error, Outcome};

/// What Go escapes in a path.
const ESCAPED: &AsciiSet = &{
    let mut set = NON_ALPHANUMERIC.remove(b'/');
    let mut plain = b"-_.~$&+,:;=@".as_slice();
    while let [byte, rest @ ..] = plain {
        set = set.remove(*byte);
        plain = rest;
    }
    set
};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "url", Scan, [Text(text)] => {
        let refuse = |why| Error::new(format!("URL parse error during conversion from string: {why}"));
        Url::parse_request(text).and_then(|_| Url::parse(text)).map_err(refuse)?
    }),
    overload!(function "isURL", Scan, [Text(text)] => Url::parse_request(text).is_ok()),
    overload!(method "getScheme", [Value::Url(url)] => url.scheme.as_str()),
    overload!(method "getHost", [Value::Url(url)] => url.host.as_str()),
    overload!(method "getHostname", [Value::Url(url)] => {
        let (name, _) = split_port(&url.host);
        name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name)
    }),
    overload!(method "getPort", [Value::Url(url)] => split_port(&url.host).1),
    overload!(method "getEscapedPath", [Value::Url(url)] => url.escaped_path()),
    overload!(method "getQuery", [Value::Url(url)] => url.query()?),
];

/// An absolute URL, or an absolute path.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Url {
    scheme: String,
    user: String,
    host: String,
    path: String,
    query: String,
}

impl Url {
    /// Go's `ParseRequestURI`, which knows no fragments, and no host without a scheme.
    pub(super) fn parse_request(text: &str) -> Result<Self, String> {
        Self::parse_parts(text, true).map_err(|why| refusal(text, &why))
    }

    /// Go's `Parse`, for a text that is a valid request.
    fn parse(text: &str) -> Result<Self, String> {
        let (start, fragment) = text.split_once('#').unwrap_or((text, ""));
        let url = Self::parse_parts(start, false).map_err(|why| refusal(start, &why))?;
        check_escapes(fragment).map_err(|why| refusal(text, &why))?;
        Ok(url)
    }

    fn parse_parts(text: &str, is_request: bool) -> Result<Self, String> {
        match text {
            "" => return Err("empty url".to_owned()),
            "*" => return Ok(Self { path: text.to_owned(), ..Self::default() }),
            _ if text.contains(|c: char| c.is_ascii_control()) => {
                return Err("net/url: invalid control character in URL".to_owned());
            }
            _ if text.starts_with(':') => return Err("missing protocol scheme".to_owned()),
            _ => {}
        }
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme.chars().all(|c| is_alphanumeric_or(c, "+-."))
        };
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query: query.to_owned(), ..Self::default() };
        if !path.starts_with('/') {
            return if scheme.is_empty() { Err("invalid URI for request".to_owned()) } else { Ok(url) };
        }
        let is_authority = |rest: &&str| !scheme.is_empty() || !is_request && !rest.starts_with('/');
        if let Some(rest) = path.strip_prefix("//").filter(is_authority) {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            url.host = parse_host(host)?;
            if !user.chars().all(|c| is_alphanumeric_or(c, "-._:~!$&'()*+,;=%@")) {
                return Err("net/url: invalid userinfo".to_owned());
            }
            url.user = check_escapes(user)?.to_owned();
        }
        url.path = check_escapes(path)?.to_owned();
        Ok(url)
    }

    fn escaped_path(&self) -> String {
        if self.path.chars().all(|c| is_alphanumeric_or(c, "/-_.~$&+,:;=@!'()*[]%")) {
            return self.path.clone();
        }
        percent_encode(&Vec::from_iter(percent_decode_str(&self.path)), ESCAPED).to_string()
    }

    fn query(&self) -> Outcome {
        let mut parameters = BTreeMap::<String, Vec<Value>>::new();
        let pairs = self.query.split('&').filter(|pair| !pair.contains(';') && check_escapes(pair).is_ok());
        for (key, value) in pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes())) {
            parameters.entry(key.into_owned()).or_default().push(value.as_ref().into());
        }
        Map::new(parameters.into_iter().map(|(key, values)| (key.into(), values.into())).collect()).map(Value::Map)
    }
}

fn refusal(text: &str, why: &str) -> String {
    format!("parse {}: {why}", go_quote(text))
}

fn is_alphanumeric_or(character: char, others: &str) -> bool {
    character.is_ascii_alphanumeric() || others.contains(character)
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| is_port(port)).unwrap_or((host, ""))
}

fn is_port(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit())
}

fn parse_host(host: &str) -> Result<String, String> {
    let (literal, port) = match host.rsplit_once('[') {
        Some((_, rest)) => {
            let (literal, port) = rest.rsplit_once(']').ok_or("missing ']' in host")?;
            (Some(literal), port)
        }
        None => (None, host.rfind(':').map_or("", |colon| &host[colon..])),
    };
    if !port.is_empty() && !port.strip_prefix(':').is_some_and(is_port) {
        return Err(format!("invalid port {} after host", go_quote(port)));
    }
    let Some(literal) = literal else { return unescape_host(host) };
    let literal = unescape_host(literal)?;
    match literal.split('%').next().unwrap_or_default().parse::<Ipv6Addr>() {
        Ok(_) => Ok(format!("[{literal}]{port}")),
        Err(_) => Err(format!("invalid host: ParseAddr({}): unable to parse IP", go_quote(&literal))),
    }
}

fn unescape_host(host: &str) -> Result<String, String> {
    if let Some(bad) = host.chars().find(|c| c.is_ascii() && !is_alphanumeric_or(*c, "-_.~!$&'()*+,;=:[]<>\"%")) {
        return Err(format!("invalid character {} in host name", go_quote(&bad.to_string())));
    }
    // In a host, only a percent sign or a byte outside ASCII may be escaped.
    let is_ascii_escape = |escape: &&str| *escape != "%25" && escape[1..].starts_with(|c| ('0'..='7').contains(&c));
    match escapes(check_escapes(host)?).find(is_ascii_escape) {
        Some(escape) => Err(format!("invalid URL escape {}", go_quote(escape))),
        None => Ok(percent_decode_str(host).decode_utf8_lossy().into_owned()),
    }
}

fn escapes(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('%').map(|(start, _)| &text[start..text.floor_char_boundary(start + 3)])
}

fn check_escapes(text: &str) -> Result<&str, String> {
    match escapes(text).find(|escape| escape.len() != 3 || !escape[1..].chars().all(|c| c.is_ascii_hexdigit())) {
        Some(escape) => Err(format!("invalid URL escape {}", go_quote(escape))),
        None => Ok(text),
    }
}
