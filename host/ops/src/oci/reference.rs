//! The name of a plugin in a registry.

use std::fmt;
use std::str::FromStr;

use kubehook_runtime::OCI_SCHEME;

/// `oci://REGISTRY/REPOSITORY`, then `:TAG`, `@sha256:DIGEST` or both. The scheme may be left out.
#[derive(Clone, Debug)]
pub struct Reference(pub(super) oci_client::Reference);

impl Reference {
    /// That of its manifest, if it names one.
    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// The last part of its repository.
    pub fn name(&self) -> &str {
        self.0.repository().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn pinned_to(&self, digest: &str) -> Self {
        let (registry, repository) = (self.0.registry().to_owned(), self.0.repository().to_owned());
        Self(oci_client::Reference::with_digest(registry, repository, digest.to_owned()))
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix(OCI_SCHEME).unwrap_or(text);
        let unfit = |problem: &dyn fmt::Display| {
            format!("{problem}\nwrite {OCI_SCHEME}REGISTRY/REPOSITORY in lower case, and then :TAG or @sha256:DIGEST")
        };
        // Docker's default would send a plugin to a public registry over a slip.
        let names_host = |(host, _): (&str, &str)| host == "localhost" || host.contains(['.', ':']);
        if !text.split_once('/').is_some_and(names_host) {
            return Err(unfit(&"the reference names no registry"));
        }
        let reference = Self(text.parse().map_err(|error| unfit(&error))?);
        if reference.digest().is_some_and(|digest| !is_sha256(digest)) {
            return Err(unfit(&"the digest is not SHA-256"));
        }
        Ok(reference)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OCI_SCHEME}{}", self.0)
    }
}

/// Only such text may become part of a path or a URL.
pub(super) fn is_sha256(digest: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    digest.strip_prefix("sha256:").is_some_and(is_hex)
}
