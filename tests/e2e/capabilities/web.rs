//! A web server on loopback that notes each request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// It echoes a body, except at `/silent`, `/huge` and `/to/URL`, which redirects.
pub struct Web {
    /// Its host and port.
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub fn start() -> Self {
        Self::at("127.0.0.1:0")
    }

    pub fn at(address: &str) -> Self {
        Self::serve(address, None)
    }

    /// With a certificate for `name`, and the PEM of the authority that signed it.
    pub fn with_tls(name: &str) -> (Self, String) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, format!("the authority for {name}"));
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[expect(deprecated, reason = "the host has no other provider")]
        let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap();
        let tls = tls.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key);
        (Self::serve("127.0.0.1:0", Some(Arc::new(tls.unwrap()))), authority.pem())
    }

    fn serve(address: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let web = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = Arc::clone(&web.requests);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (requests, tls) = (Arc::clone(&requests), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), client), &requests),
                    None => answer(client, &requests),
                });
            }
        });
        web
    }

    /// Each as its method, path, `authorization` and body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

fn answer(client: impl Read + Write, requests: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let head = client.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = io::read_to_string(client.by_ref().take(header("content-length: ").parse().unwrap_or(0)))?;
    let request = header("").trim_end_matches(" HTTP/1.1");
    requests.lock().push(format!("{request} {} {body}", header("authorization: ")));

    let mut status = "200 OK".to_owned();
    match request.split_once(' ').unwrap_or_default().1 {
        "/silent" => return io::copy(&mut client, &mut io::sink()).map(drop),
        "/huge" => body = "x".repeat(9 << 20),
        path if path.starts_with("/to/") => status = format!("307 Temporary Redirect\r\nlocation: {}", &path[4..]),
        _ => {}
    }
    let client = client.get_mut();
    write!(client, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    client.flush()
}
