//! Admission policies and webhooks for the ConfigMaps and Secrets of one namespace.

use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Api, Cluster, Namespace};
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::pki::{Pair, named};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

fn rules() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps", "secrets"]}])
}

fn selector(here: &Namespace) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": here.name}})
}

/// Adds a ValidatingAdmissionPolicy to the shared cluster.
pub fn validate(here: &Namespace, action: &str, validations: Value) {
    let metadata = json!({"name": here.name});
    let constraints = json!({"resourceRules": rules(), "namespaceSelector": selector(here)});
    let policy = json!({"metadata": metadata, "spec": {"matchConstraints": constraints, "validations": validations}});
    let binding = json!({"metadata": metadata, "spec": {"policyName": here.name, "validationActions": [action]}});
    let api = Cluster::shared().api();
    api.send("POST", &format!("{ADMISSION}/validatingadmissionpolicies"), &policy);
    api.send("POST", &format!("{ADMISSION}/validatingadmissionpolicybindings"), &binding);
}

/// Adds a webhook that denies each write, with the code in the object's `data.code`.
pub fn deny_with_webhook(api: &Api, here: &Namespace) {
    let pair = Pair::self_signed(named("127.0.0.1"));
    let tls = pair.server_config();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            deny(StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), socket)).ok();
        }
    });
    let webhook = json!({
        "name": "deny.example.com", "rules": rules(), "namespaceSelector": selector(here),
        "sideEffects": "None", "timeoutSeconds": 30, "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(pair.certificate)},
    });
    let configuration = json!({"metadata": {"name": here.name}, "webhooks": [webhook]});
    api.send("POST", &format!("{ADMISSION}/validatingwebhookconfigurations"), &configuration);
}

fn deny(client: impl Read + io::Write) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let head: Vec<_> = client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).unwrap_or(0);
    let mut review: Value = serde_json::from_reader(client.by_ref().take(length))?;
    let request = review["request"].take();
    let code: u16 = request["object"]["data"]["code"].as_str().unwrap().parse().unwrap();
    review["response"] = json!({"uid": request["uid"], "allowed": false, "status": {"code": code, "message": "no"}});
    let body = review.to_string();
    let head = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    write!(client.get_mut(), "{head}\r\n\r\n{body}")?;
    client.get_mut().flush()
}
