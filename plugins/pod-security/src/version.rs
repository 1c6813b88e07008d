//! The versions of the standards.
//!
//! Each version changes these controls, as in `k8s.io/pod-security-admission`:
//!
//! - v1.8: `privilege-escalation` applies at restricted.
//! - v1.19: `seccomp` reads `seccompProfile`, and requires a profile at restricted. Earlier versions read only the
//!   `seccomp.security.alpha.kubernetes.io` annotations.
//! - v1.22: `capabilities` is stricter at restricted.
//! - v1.23: `run-as-user` applies at restricted.
//! - v1.25: at restricted, a Windows Pod is exempt from `capabilities`, `seccomp` and `privilege-escalation`.
//! - v1.27, v1.29, v1.32 and v1.37: more sysctls are safe. `SAFE_SYSCTLS` lists them.
//! - v1.31: `selinux` allows the type `container_engine_t`.
//! - v1.34: `host-probes` applies.
//! - v1.35: a Pod with `hostUsers: false` is exempt from `run-as-non-root` and `run-as-user`, and at baseline from
//!   `proc-mount`. Earlier versions relax nothing, as under those releases' default feature gates.
//!
//! `hostCgroupNamespace` and `cgroupOptions` are new in Kubernetes 1.38, whose API server checks them at every version.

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
