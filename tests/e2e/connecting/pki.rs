//! Certificates for clients, servers and authorities.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, PublicKeyData, SigningKey,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// A certificate and its key, as PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
    name: String,
    params: CertificateParams,
}

/// For a user of this name, or a server at it.
pub fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

pub fn authority(name: &str) -> CertificateParams {
    changed(named(name), |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
}

pub fn changed(mut params: CertificateParams, change: impl FnOnce(&mut CertificateParams)) -> CertificateParams {
    change(&mut params);
    params
}

pub fn expiring(params: CertificateParams, end: SystemTime) -> CertificateParams {
    changed(params, |params| params.not_after = end.into())
}

pub fn expired(params: CertificateParams) -> CertificateParams {
    expiring(params, SystemTime::now() - Duration::from_secs(60))
}

impl Pair {
    pub fn self_signed(params: CertificateParams) -> Self {
        let key = new_key();
        Self::new(params.self_signed(&key).unwrap().pem(), &key, params)
    }

    pub fn issue(&self, params: CertificateParams) -> Self {
        let key = new_key();
        let issuer = Issuer::from_params(&self.params, KeyPair::from_pem(&self.key).unwrap());
        Self::new(params.signed_by(&key, &issuer).unwrap().pem(), &key, params)
    }

    /// rcgen writes only version 3, so this writes the DER itself.
    pub fn issue_version_1(&self, user: &str) -> Self {
        let key = new_key();
        let algorithm = sequence(&[der(0x06, &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2])]);
        let name =
            |text: &str| sequence(&[der(0x31, &sequence(&[der(0x06, &[0x55, 4, 3]), der(0x0c, text.as_bytes())]))]);
        let validity = sequence(&[der(0x17, b"200101000000Z"), der(0x17, b"491231000000Z")]);
        let fields =
            [der(0x02, &[1]), algorithm.clone(), name(&self.name), validity, name(user), key.subject_public_key_info()];
        let signed = sequence(&fields);
        let signature = KeyPair::from_pem(&self.key).unwrap().sign(&signed).unwrap();
        let whole = BASE64_STANDARD.encode(sequence(&[signed, algorithm, der(0x03, &[&[0], &signature[..]].concat())]));
        Self::new(format!("-----BEGIN CERTIFICATE-----\n{whole}\n-----END CERTIFICATE-----\n"), &key, named(user))
    }

    /// The same, with its issuer's certificate after its own.
    pub fn chained(mut self, issuer: &Self) -> Self {
        self.certificate += &issuer.certificate;
        self
    }

    pub fn server_config(&self) -> Arc<ServerConfig> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        #[expect(deprecated, reason = "the host has no other provider")]
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
    }

    fn new(certificate: String, key: &KeyPair, params: CertificateParams) -> Self {
        let Some(rcgen::DnValue::Utf8String(name)) = params.distinguished_name.get(&DnType::CommonName) else {
            panic!("the certificate has no name");
        };
        Self { certificate, key: key.serialize_pem(), name: name.clone(), params }
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    der(0x30, &parts.concat())
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short] if short < 0x80 => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], content].concat()
}
