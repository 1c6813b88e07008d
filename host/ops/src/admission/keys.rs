//! The host's certificates and path tokens, and the steps of their rotation.
//!
//! A new identity is first only trusted, then served, and the old one is dropped last. So the API servers and the
//! replicas, which each learn of a step a little later, always have one in common.
//!
//! The token keeps a Pod that can reach the port from probing the caches through refusals. The API server shows the
//! path to a user whose request fails while the host is unreachable, so only a client certificate is a full defence.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

use crate::listener::crypto_provider;

/// The version of the stored form of [`Keys`].
pub const FORMAT: u32 = 1;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME: Duration = DAY.saturating_mul(365);
const RENEW_BEFORE: Duration = DAY.saturating_mul(120);
/// How long the webhooks trust a new identity before it is served. Each replica reads the Secret several times in that.
const TRUST_BEFORE_SERVING: Duration = Duration::from_secs(10);
const TRUST_AFTER_SERVING: Duration = Duration::from_secs(10 * 60);

/// A certificate authority, its only leaf, and a token. The authority's key is not kept. It has no `Debug`.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub server_name: String,
    /// When the certificates end, in seconds since 1970.
    pub not_after: u64,
    /// In PEM, as are the next two.
    pub authority: String,
    pub certificate: String,
    pub key: String,
    /// The part of each webhook's path that cannot be guessed.
    pub token: String,
}

impl Identity {
    pub fn generate(server_name: &str, now: SystemTime) -> Result<Self, rcgen::Error> {
        let mut random = [0; 16];
        crypto_provider().secure_random.fill(&mut random).map_err(|_| rcgen::Error::RingUnspecified)?;
        let params = |names: Vec<String>, common_name: String| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            // The API server's clock may be behind.
            params.not_before = (now - DAY).into();
            params.not_after = (now + LIFETIME).into();
            Ok::<_, rcgen::Error>(params)
        };
        let mut authority = params(Vec::new(), format!("kubehook admission CA {}", seconds(now)))?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut leaf = params(vec![server_name.to_owned()], "kubehook admission".to_owned())?;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Self {
            server_name: server_name.to_owned(),
            not_after: seconds(now + LIFETIME),
            certificate: leaf.signed_by(&key, &authority)?.pem(),
            authority: authority.pem(),
            key: key.serialize_pem(),
            token: format!("{:032x}", u128::from_le_bytes(random)),
        })
    }

    fn has_ended(&self, at: SystemTime) -> bool {
        self.not_after <= seconds(at)
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// What all replicas share.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Keys {
    pub format: u32,
    /// The identity that is served, and whose token the webhooks use.
    pub current: Identity,
    pub next: Option<Identity>,
    pub previous: Option<Identity>,
}

/// What decides the next step of a rotation.
pub struct Circumstances<'a> {
    pub server_name: &'a str,
    pub now: SystemTime,
    pub is_leader: bool,
    pub is_rotation_requested: bool,
    /// How long the webhooks are known to have had the present keys.
    pub registered_for: Duration,
}

impl Keys {
    pub fn new(current: Identity) -> Self {
        Self { format: FORMAT, current, next: None, previous: None }
    }

    /// Every identity that is trusted.
    pub fn all(&self) -> impl Iterator<Item = &Identity> {
        [&self.current].into_iter().chain(&self.next).chain(&self.previous)
    }

    pub fn ca_bundle(&self) -> String {
        self.all().map(|identity| identity.authority.as_str()).collect()
    }

    /// The keys that must replace these now, if any must.
    pub fn step(&self, circumstances: &Circumstances<'_>) -> Result<Option<Self>, rcgen::Error> {
        let Circumstances { server_name, now, is_leader, is_rotation_requested, registered_for } = *circumstances;
        let generate = || Identity::generate(server_name, now);
        let serving = |identity| Self { previous: Some(self.current.clone()), ..Self::new(identity) };
        Ok(match &self.next {
            // No request can succeed with the current identity, so there is nothing to wait for.
            _ if self.current.has_ended(now) || is_leader && self.current.server_name != server_name => {
                Some(serving(generate()?))
            }
            _ if !is_leader => None,
            Some(next) => (registered_for >= TRUST_BEFORE_SERVING).then(|| serving(next.clone())),
            None if is_rotation_requested || self.current.has_ended(now + RENEW_BEFORE) => {
                Some(Self { next: Some(generate()?), ..self.clone() })
            }
            None => (self.previous.is_some() && registered_for >= TRUST_AFTER_SERVING)
                .then(|| Self::new(self.current.clone())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(keys: &Keys, day: u32, registered_seconds: u64, is_leader: bool) -> Option<Keys> {
        let now = SystemTime::UNIX_EPOCH + DAY * (20_000 + day);
        let registered_for = Duration::from_secs(registered_seconds);
        keys.step(&Circumstances { server_name: "a", now, is_leader, is_rotation_requested: false, registered_for })
            .unwrap()
    }

    fn keys_for(server_name: &str) -> Keys {
        Keys::new(Identity::generate(server_name, SystemTime::UNIX_EPOCH + DAY * 20_000).unwrap())
    }

    #[test]
    fn an_identity_is_trusted_before_it_is_served_and_the_old_one_is_dropped_last() {
        let first = keys_for("a");
        assert!(step(&first, 244, 9999, true).is_none());
        assert!(step(&first, 246, 9999, false).is_none());
        let trusting = step(&first, 246, 9999, true).unwrap();
        assert!(trusting.current == first.current);
        assert_eq!(trusting.ca_bundle().matches("BEGIN CERTIFICATE").count(), 2);

        assert!(step(&trusting, 246, 9, true).is_none());
        let serving = step(&trusting, 246, 10, true).unwrap();
        assert!(Some(&serving.current) == trusting.next.as_ref() && serving.previous == Some(first.current.clone()));
        assert!(serving.current.token != first.current.token);

        assert!(step(&serving, 246, 599, true).is_none());
        assert!(step(&serving, 246, 600, true).unwrap() == Keys::new(serving.current));
    }

    #[test]
    fn any_replica_replaces_an_expired_identity_and_only_the_leader_one_for_another_name() {
        assert!(!step(&keys_for("a"), 365, 0, false).unwrap().current.has_ended(SystemTime::UNIX_EPOCH + DAY * 20_700));
        assert!(step(&keys_for("b"), 0, 0, false).is_none());
        assert_eq!(step(&keys_for("b"), 0, 0, true).unwrap().current.server_name, "a");
    }
}
