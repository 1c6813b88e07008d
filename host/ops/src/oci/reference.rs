//! The name of a plugin in a registry.

use std::fmt;
use std::str::FromStr;

use kubehook_runtime::OCI_SCHEME;

use super::digest::is_sha256;

/// `oci://REGISTRY/REPOSITORY`, then `:TAG`, `@sha256:DIGEST` or both. The scheme may be left out.
#[derive(Clone, Debug)]
pub struct Reference(pub(super) oci_client::Reference);

impl Reference {
    /// The digest of the OCI manifest, if the reference has one.
    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// The last part of the repository's path.
    pub fn name(&self) -> &str {
        self.0.repository().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn with_digest(&self, digest: &str) -> Self {
        let registry = self.0.registry().to_owned();
        let repository = self.0.repository().to_owned();
        Self(oci_client::Reference::with_digest(registry, repository, digest.to_owned()))
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix(OCI_SCHEME).unwrap_or(text);
        let invalid = |problem: &dyn fmt::Display| {
            format!("{problem}\nwrite {OCI_SCHEME}REGISTRY/REPOSITORY in lower case, and then :TAG or @sha256:DIGEST")
        };
        // Docker's default registry is public, and a typo must not push a plugin there.
        let names_host = |(host, _): (&str, &str)| host == "localhost" || host.contains(['.', ':']);
        if !text.split_once('/').is_some_and(names_host) {
            return Err(invalid(&"the reference names no registry"));
        }
        let reference = Self(text.parse().map_err(|error| invalid(&error))?);
        if reference.digest().is_some_and(|digest| !is_sha256(digest)) {
            return Err(invalid(&"the digest is not SHA-256"));
        }
        Ok(reference)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OCI_SCHEME}{}", self.0)
    }
}
