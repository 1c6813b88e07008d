//! `kubehook wait` and `kubehook watch`.

mod kubectl;
mod wait;
mod watch;

use std::path::Path;
use std::process::Command;

use kubehook_tests::{Cluster, Host, Namespace, Workspace};
use serde_json::{Value, json};

/// The value of [`secret`], as the API server has it.
const PASSWORD: &str = "aHVudGVyMg==";

fn secret(name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"password": password}})
}

/// Changes a ConfigMap's value to one that the API server would not read in an apply, which is YAML.
fn patch(namespace: &Namespace, name: &str, value: &str) {
    let path = format!("{}/{name}", namespace.path("v1", "ConfigMap"));
    Cluster::shared().api().send("PATCH", &path, &json!({"data": {"value": value}}));
}

fn command(kubeconfig: &Path, arguments: &str) -> Command {
    let mut command = Workspace::default().command(arguments);
    // The workspace does not outlive this call, and these commands need no files.
    command.current_dir(kubeconfig.parent().unwrap()).env("KUBECONFIG", kubeconfig);
    command
}

/// Starts `kubehook` as `admin` of the shared cluster.
fn start(arguments: &str) -> Host {
    Host::spawn(&mut command(&Cluster::shared().kubeconfig("admin"), arguments))
}

/// Starts a wait, and returns once it has its first list.
fn waiting(kubeconfig: &Path, arguments: &str) -> Host {
    let host = Host::spawn(&mut command(kubeconfig, &format!("wait {arguments} --timeout -1s --log debug")));
    host.logged("listed ");
    host
}
