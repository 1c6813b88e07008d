//! Where an image comes from, by the rules that containerd and Docker complete a reference with.
//!
//! The first part of a name is a host if it is `localhost`, or has a dot, a colon or a capital. Otherwise the host is
//! `docker.io`, where a name of one part gets `library/`. A host is lowercased, and `index.docker.io` is `docker.io`.

use std::fmt;
use std::net::Ipv6Addr;

const DOCKER_HUB: &str = "docker.io";

/// A repository in full, such as `docker.io/library/nginx`, or the start of one: a host, and then a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository(String);

impl Repository {
    /// `None` if this is not an image reference.
    pub fn of_image(image: &str) -> Option<Self> {
        Self::split_image(image).map(|(repository, _)| repository)
    }

    /// An image's repository, and its tag and digest as written, such as `:1.29`.
    pub fn split_image(image: &str) -> Option<(Self, &str)> {
        let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = match name.rsplit_once(':') {
            // Before a slash, a colon starts a port.
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (host, path) = name.split_once('/').filter(|(first, _)| names_host(first)).unwrap_or((DOCKER_HUB, name));
        let host = canonical_host(host)?;
        let library = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        let is_valid = is_path(path) && tag.is_none_or(is_tag) && digest.is_none_or(is_digest);
        is_valid.then(|| (Self(format!("{host}/{library}{path}")), &image[name.len()..]))
    }

    /// An entry of the settings. It is not completed, since `nginx` could mean an image, an account or a host.
    pub fn prefix(entry: &str) -> Result<Self, String> {
        if entry.contains("://") || entry.contains('*') {
            return Err("must be a host and an optional path, with no scheme and no wildcard".to_owned());
        }
        let entry = entry.trim_end_matches('/');
        let (host, path) = entry.split_once('/').map_or((entry, None), |(host, path)| (host, Some(path)));
        let Some(host) = canonical_host(host).filter(|_| names_host(host)) else {
            return Err(format!("must start with a registry's host, as {DOCKER_HUB}/library/nginx does"));
        };
        match path {
            None => Ok(Self(host)),
            Some(path) if is_path(path) => Ok(Self(format!("{host}/{path}"))),
            Some(_) => Err("must have a path in lower case, with no tag and no digest".to_owned()),
        }
    }

    /// Whether `other` is this, or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        self.path_to(other).is_some()
    }

    /// What follows this in `other`, such as `/library/nginx`, if this contains it.
    pub fn path_to<'a>(&self, other: &'a Self) -> Option<&'a str> {
        other.0.strip_prefix(&self.0).filter(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether the first part of a name is a host, and not an account on Docker Hub.
fn names_host(first: &str) -> bool {
    first == "localhost" || first.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase())
}

fn canonical_host(host: &str) -> Option<String> {
    let is_port = |port: &str| consists_of(port, |c| c.is_ascii_digit());
    let name = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
    let is_valid = match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => name.split('.').all(|label| consists_of(label, |c| c.is_ascii_alphanumeric() || c == '-')),
    };
    let host = host.to_ascii_lowercase();
    is_valid.then(|| if host == "index.docker.io" { DOCKER_HUB.to_owned() } else { host })
}

/// No part can be `..`, which would lead out of a prefix.
fn is_path(path: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    path.split('/').all(|part| {
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && consists_of(part, |c| is_plain(c) || "._-".contains(c))
    })
}

fn is_tag(tag: &str) -> bool {
    consists_of(tag, |c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_digest(digest: &str) -> bool {
    digest
        .split_once(':')
        .is_some_and(|(algorithm, hash)| is_tag(algorithm) && consists_of(hash, |c| c.is_ascii_hexdigit()))
}

fn consists_of(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(is_allowed)
}
