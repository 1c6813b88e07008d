//! Starts each server that answers the reviews.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Cluster, DEADLINE, Probe, Workspace, free_ports, in_repository};
use serde_json::{Value, json};

use super::PREFIXES;
use crate::process::Process;
use crate::status::wait_until_ready;

const CONFIGURATION: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/bench";
const CA_FILE: &str = "ca.crt";

/// A server that is ready for reviews.
pub struct Webhook {
    pub name: &'static str,
    pub url: String,
    pub process: Process,
    workspace: Workspace,
}

impl Webhook {
    /// The URL and the authority come from the webhook that the host registers.
    pub fn kubehook(cluster: &Cluster) -> Result<Self> {
        let name = "kubehook";
        let settings = json!({"admission": {"mode": "enforce"}, "config": {"registries": PREFIXES}});
        let workspace = Workspace::with("allowed-registries", &settings.to_string());
        workspace.compile();
        let [port] = free_ports();
        let origin = format!("https://127.0.0.1:{port}/");
        let flags = format!("--admission-listen 127.0.0.1:{port} --admission-url {origin} --admission-name bench");
        let mut command = workspace.command(&format!("run plugins {} {flags}", Probe::FLAG));
        let process = Process::start(name, command.env("KUBECONFIG", cluster.kubeconfig("admin")))?;
        wait_until_ready(&process)?;

        let api = cluster.api();
        let (url, ca_bundle) = wait_for(name, &process, || {
            let configuration = api.try_send("GET", CONFIGURATION, &Value::Null).ok()?;
            let client = &configuration["webhooks"][0]["clientConfig"];
            // An earlier host has left its webhook, which has another port.
            let url = client["url"].as_str().filter(|url| url.starts_with(&origin))?;
            Some((url.to_owned(), client["caBundle"].as_str()?.to_owned()))
        })?;
        workspace.save(CA_FILE, BASE64_STANDARD.decode(ca_bundle)?);
        Ok(Self { name, url, process, workspace })
    }

    pub fn opa() -> Result<Self> {
        let workspace = Workspace::default();
        workspace.save("data.json", json!({"prefixes": PREFIXES}).to_string());
        let [port] = free_ports();
        let mut command = Command::new(in_repository(".tools/bin/opa"));
        command.args(["run", "--server", "--skip-version-check", "--log-level=error"]);
        command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]);
        command.arg(format!("--addr=127.0.0.1:{port}"));
        command.arg(in_repository("bench/admission/policy.rego")).arg("data.json");
        Self::peer("OPA", command, workspace, port, "/")
    }

    pub fn controller_runtime() -> Result<Self> {
        let [port] = free_ports();
        let mut command = Command::new(in_repository("target/bench/admission/controller-runtime"));
        command.arg(port.to_string()).arg(".").args(PREFIXES);
        Self::peer("controller-runtime", command, Workspace::default(), port, "/validate--v1-pod")
    }

    /// Runs `command` in `workspace`, where it finds `tls.crt` and `tls.key`.
    fn peer(name: &'static str, mut command: Command, workspace: Workspace, port: u16, path: &str) -> Result<Self> {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        workspace.save(CA_FILE, issued.cert.pem());
        workspace.save("tls.crt", issued.cert.pem());
        workspace.save("tls.key", issued.signing_key.serialize_pem());
        command.current_dir(workspace.path("")).env_clear().env("HOME", workspace.path(""));
        let process = Process::start(name, &mut command)?;
        wait_for(name, &process, || TcpStream::connect(("127.0.0.1", port)).ok())?;
        Ok(Self { name, url: format!("https://127.0.0.1:{port}{path}"), process, workspace })
    }

    /// A PEM file with the authority of its certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.workspace.path(CA_FILE)
    }
}

fn wait_for<T>(name: &str, server: &Process, mut probe: impl FnMut() -> Option<T>) -> Result<T> {
    let started = Instant::now();
    while started.elapsed() < DEADLINE && server.usage().is_ok() {
        if let Some(found) = probe() {
            return Ok(found);
        }
        sleep(Duration::from_millis(50));
    }
    bail!("{name} did not become ready for reviews. Its log:\n{:.8000}", server.log())
}
