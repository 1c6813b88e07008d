//! Runs a kubeconfig's `exec` command. kube's own runner cannot be asked again after a 401, and quotes the output.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::bounded::{self, MAX_CREDENTIALS_BYTES};
use crate::yaml;

const V1: &str = "client.authentication.k8s.io/v1";
const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";
/// The extension of a cluster that is passed to the command.
const EXTENSION: &str = "client.authentication.k8s.io/exec";
/// A command may wait for a person to log in with a browser.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The `status` of an ExecCredential. What it lacks is empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Issued {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    expiration_timestamp: Option<Time>,
}

impl Issued {
    pub fn expiry(&self) -> Option<SystemTime> {
        self.expiration_timestamp.as_ref().map(|time| time.0.into())
    }
}

pub fn check(exec: &ExecConfig) -> Result<(), String> {
    let problem = match exec.api_version.as_deref() {
        _ if exec.command.is_none() => "`exec` needs a `command`".to_owned(),
        Some(V1) if exec.interactive_mode.is_none() => {
            "`exec` needs an `interactiveMode`, such as IfAvailable".to_owned()
        }
        Some(V1 | V1BETA1) => return Ok(()),
        _ => format!("`exec` needs the `apiVersion` {V1} or {V1BETA1}"),
    };
    Err(problem)
}

/// `authorities` is the PEM text that the server is verified with. An error quotes no argument and no output.
pub async fn run(exec: &ExecConfig, cluster: &Cluster, authorities: Option<&[u8]>) -> Result<Issued, String> {
    let program = exec.command.as_deref().unwrap_or_default();
    let issue = async {
        let output = output(command(exec, cluster, authorities)?, exec);
        let output = tokio::time::timeout(TIMEOUT, output).await;
        parse(&output.map_err(|_| format!("did not end within {TIMEOUT:?}"))??, exec)
    };
    issue.await.map_err(|problem| format!("the credential command `{program}` {problem}"))
}

fn command(exec: &ExecConfig, cluster: &Cluster, authorities: Option<&[u8]>) -> Result<Command, String> {
    let is_interactive = match (&exec.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Always), false) => return Err("needs a terminal, and stdin is none".to_owned()),
        (Some(ExecInteractiveMode::Never), _) => false,
        (_, is_terminal) => is_terminal,
    };
    let mut info =
        json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if exec.provide_cluster_info {
        let extension = cluster.extensions.iter().flatten().find(|extension| extension.name == EXTENSION);
        info["spec"]["cluster"] = json!(ExecAuthCluster {
            server: cluster.server.clone(),
            insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
            certificate_authority_data: authorities.map(<[u8]>::to_vec),
            proxy_url: cluster.proxy_url.clone(),
            tls_server_name: cluster.tls_server_name.clone(),
            config: extension.map(|extension| extension.extension.clone()),
        });
    }
    let mut command = Command::new(exec.command.as_deref().unwrap_or_default());
    command.args(exec.args.iter().flatten());
    for variable in exec.env.iter().flatten() {
        let name = variable.get("name").filter(|name| !name.is_empty()).ok_or("has a variable with no `name`")?;
        command.env(name, variable.get("value").map_or("", String::as_str));
    }
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    command.stdout(Stdio::piped()).kill_on_drop(true);
    Ok(command)
}

async fn output(mut command: Command, exec: &ExecConfig) -> Result<Vec<u8>, String> {
    let hint = exec.install_hint.as_ref().map(|hint| format!("\n{hint}")).unwrap_or_default();
    let mut child = command.spawn().map_err(|error| format!("cannot be run: {error}{hint}"))?;
    let unreadable = |error: io::Error| format!("printed what cannot be read: {error}");
    let mut bytes = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_CREDENTIALS_BYTES + 1).read_to_end(&mut bytes).await.map_err(unreadable)?;
    }
    bounded::check_size(bytes.len() as u64, MAX_CREDENTIALS_BYTES).map_err(unreadable)?;
    match child.wait().await.map_err(unreadable)? {
        status if status.success() => Ok(bytes),
        status => Err(format!("failed with {status}")),
    }
}

fn parse(output: &[u8], exec: &ExecConfig) -> Result<Issued, String> {
    let wanted = exec.api_version.as_deref().unwrap_or_default();
    let document = yaml::decode(output).and_then(|text| yaml::first_document(&text)).unwrap_or_default();
    let is_credential = |document: &&Value| {
        document["apiVersion"] == wanted && (document["kind"].is_null() || document["kind"] == "ExecCredential")
    };
    let issued =
        Some(&document).filter(is_credential).and_then(|document| Issued::deserialize(&document["status"]).ok());
    let mut issued = issued.ok_or_else(|| format!("did not print an ExecCredential of {wanted}, with a `status`"))?;
    for field in [&mut issued.token, &mut issued.client_certificate_data, &mut issued.client_key_data] {
        field.take_if(|text| text.is_empty());
    }
    match (&issued.token, &issued.client_certificate_data, &issued.client_key_data) {
        (_, Some(_), Some(_)) | (Some(_), None, None) => Ok(issued),
        _ => Err("gave neither a token alone, nor a certificate with its key".to_owned()),
    }
}
