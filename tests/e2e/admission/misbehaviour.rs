//! Plugins that trap, spin or grow, and callers that send what no API server would.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Workspace, component, eventually};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::{ENFORCE, Webhook, bad, good, judged, refusal, try_in, webhooks};
use crate::connecting::pki::{Pair, authority, named};
use crate::namespace;

/// Calls a webhook as its registration says.
struct Caller {
    port: u16,
    path: String,
    roots: RootCertStore,
}

impl Caller {
    fn of(name: &str, index: usize) -> Self {
        let client = eventually("it is registered", || webhooks(name).get(index).cloned())["clientConfig"].take();
        let url: http::Uri = client["url"].as_str().unwrap().parse().unwrap();
        let bundle = BASE64_STANDARD.decode(client["caBundle"].as_str().unwrap()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle).flatten());
        Self { port: url.port_u16().unwrap(), path: url.path().to_owned(), roots }
    }

    /// `head` is the request's first line without its version, and any headers after that.
    fn send_as(&self, user: Option<&Pair>, head: &str, body: &str) -> io::Result<String> {
        #[expect(deprecated, reason = "the host uses ring too")]
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(self.roots.clone());
        let config = match user {
            None => config.with_no_client_auth(),
            Some(Pair { certificate, key, .. }) => {
                let certificate = CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap();
                config
                    .with_client_auth_cert(vec![certificate], PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap())
                    .unwrap()
            }
        };
        let connection = ClientConnection::new(Arc::new(config), ServerName::try_from("127.0.0.1").unwrap()).unwrap();
        let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", self.port))?);
        let (line, length) =
            head.split_once('\n').map_or((head, body.len().to_string()), |(line, length)| (line, length.to_owned()));
        write!(stream, "{line} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer)
    }

    /// The `response` to a create.
    fn review(&self, namespace: &str, object: &Value, timeout: &str) -> Value {
        let answer =
            self.send_as(None, &format!("POST {}?timeout={timeout}", self.path), &review(namespace, object)).unwrap();
        serde_json::from_str::<Value>(answer.split_once("\r\n\r\n").unwrap().1).unwrap()["response"].take()
    }
}

fn review(namespace: &str, object: &Value) -> String {
    let kind = json!({"group": "", "version": "v1", "kind": "ConfigMap"});
    let request = json!({"uid": "1", "kind": kind, "namespace": namespace, "operation": "CREATE", "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

#[test]
fn a_trap_a_spin_or_too_much_memory_follows_the_failure_policy_before_the_deadline() {
    let shop = namespace("troubled");
    let limits = "limits: {timeout: 1s, memory: 16Mi}\n";
    let workspace = Workspace::with("judge", &format!("{limits}{ENFORCE}"));
    let webhook = Webhook::start_in(&workspace, &shop, "");
    refusal(&shop, &bad(), "owner");
    for (trouble, cause) in [("panic", "it aborted"), ("spin", "limits.timeout"), ("grow", "limits.memory")] {
        let error = try_in(&shop, &judged("trouble", trouble)).unwrap_err();
        // Past the deadline, the message would be the API server's own.
        assert!(error.starts_with("500: ") && error.contains("could not evaluate") && error.contains(cause), "{error}");
        assert!(!error.contains("out of order"), "{error}");
        try_in(&shop, &good()).unwrap();
    }
    webhook.host.logged("out of order");

    workspace.save("plugins/judge.yaml", format!("{limits}admission: {{mode: enforce, failurePolicy: Ignore}}"));
    eventually("a trap is ignored", || try_in(&shop, &judged("trouble", "panic")).ok());
    assert!(try_in(&shop, &bad()).is_err());
}

#[test]
fn neither_a_spinning_review_nor_a_stuck_queue_holds_up_another_review() {
    let shop = namespace("spinning");
    let mut stuck = judged("trouble", "spin");
    stuck["metadata"] = json!({"name": "stuck"});
    shop.apply(&stuck);
    let workspace = Workspace::with("judge", &format!("{ENFORCE}limits: {{timeout: 10m}}"));
    workspace.save("plugins/other.wasm", component("judge"));
    workspace.save(
        "plugins/other.yaml",
        format!("{ENFORCE}subscriptions: [{{name: configmaps, fieldSelector: metadata.name!=stuck}}]"),
    );
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let [judge, other] = [0, 1].map(|index| Caller::of(&shop.name, index));
    webhook.host.logged("spinning");

    let expired = judge.review(&shop.name, &stuck, "1s");
    assert!(expired["status"]["message"].as_str().unwrap().contains("did not answer within"), "{expired}");
    let (path, body) = (format!("POST {}?timeout=30s", judge.path), review(&shop.name, &stuck));
    thread::scope(|scope| {
        let spinning = scope.spawn(|| judge.send_as(None, &path, &body));
        webhook.host.logged_times("spinning", 3);
        for caller in [&judge, &other] {
            assert_eq!(caller.review(&shop.name, &bad(), "10s")["status"]["code"], 403);
        }
        assert!(!spinning.is_finished());
        drop(webhook);
    });
}

#[test]
fn a_caller_needs_the_token_and_a_malformed_or_oversized_review_gets_a_clear_error() {
    let (shop, workspace) = (namespace("called"), Workspace::with("judge", ENFORCE));
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let caller = Caller::of(&shop.name, 0);
    let (path, valid) = (&caller.path, review(&shop.name, &good()));
    let deep =
        valid.replace(r#""data":"#, &format!(r#""deep":{}{},"data":"#, "[".repeat(100_000), "]".repeat(100_000)));
    for (head, body, status, text) in [
        (format!("POST /{}/validate/judge", "0".repeat(32)), "", 404, "no webhook at this path"),
        ("POST /validate/judge".to_owned(), "", 404, "no webhook at this path"),
        (format!("GET {path}"), "", 405, "a review is a POST"),
        (format!("POST {path}"), "{", 400, "not an AdmissionReview: malformed JSON at byte 1"),
        (format!("POST {path}"), "{}", 400, "missing field `apiVersion`"),
        (
            format!("POST {path}"),
            &valid.replace("/v1\",\"kind\":\"Adm", "/v1beta1\",\"kind\":\"Adm"),
            400,
            "its apiVersion",
        ),
        (format!("POST {path}"), &review(&shop.name, &json!([])), 400, "`request.object` is not an object"),
        (format!("POST {path}"), &valid.replace("CREATE", "UPDATE"), 400, "`request.oldObject` is not an object"),
        (format!("POST {path}\n9000000"), "", 413, "limit of 8 MiB"),
        (format!("POST {path}?timeout=1s\n10"), "{", 408, "did not arrive whole"),
        (format!("POST {path}"), &deep, 200, r#""allowed":true"#),
        (format!("POST {}", path.replace("judge", "gone")), &valid, 200, "being added or removed"),
    ] {
        let answer = caller.send_as(None, &head, body).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(text), "{head}: {answer}");
    }
    let token = path.split('/').nth(1).unwrap();
    let shown = [webhook.host.log(), webhook.probe.status().to_string(), webhook.probe.metrics()];
    assert!(token.len() == 32 && shown.iter().all(|text| !text.contains(token)));
}

#[test]
fn with_a_client_ca_only_its_certificates_are_answered() {
    let (shop, workspace) = (namespace("certified"), Workspace::with("judge", ENFORCE));
    let [trusted, other] = ["trusted", "other"].map(|name| Pair::self_signed(authority(name)));
    workspace.save("ca.pem", &trusted.certificate);
    let _webhook = Webhook::start_in(&workspace, &shop, "--admission-client-ca ca.pem");
    let caller = Caller::of(&shop.name, 0);
    let send = |user: Option<Pair>| {
        caller.send_as(user.as_ref(), &format!("POST {}", caller.path), &review(&shop.name, &bad()))
    };
    assert!(send(Some(trusted.issue(named("kube-apiserver")))).unwrap().contains(r#""allowed":false"#));
    assert!(send(Some(other.issue(named("kube-apiserver")))).is_err() && send(None).is_err());
}
