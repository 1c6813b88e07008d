//! The versions of the standards.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

/// A minor version of Kubernetes 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u64);

impl Version {
    pub const OLDEST: Self = Self::v1(0);
    /// The newest release whose standards the controls follow, and the meaning of `latest`.
    pub const NEWEST: Self = Self::v1(38);

    pub const fn v1(minor: u64) -> Self {
        Self(minor)
    }

    /// Accepts what the label `pod-security.kubernetes.io/enforce-version` accepts.
    pub fn parse(text: &str) -> Option<Self> {
        if text == "latest" {
            return Some(Self::NEWEST);
        }
        let version = Self(text.strip_prefix("v1.")?.parse().ok()?);
        // The label allows no sign and no leading zero.
        (version.to_string() == text).then_some(version)
    }
}

impl Default for Version {
    /// Later versions pass Pods that this one fails, so changing it would hide findings from existing settings.
    fn default() -> Self {
        Self::v1(34)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v1.{}", self.0)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A number is refused, since YAML reads 1.30 as 1.3.
        let version = String::deserialize(deserializer).ok().and_then(|text| Self::parse(&text));
        version.ok_or_else(|| de::Error::custom("`version` must be `latest` or `v1.MINOR`, such as `v1.34`"))
    }
}
