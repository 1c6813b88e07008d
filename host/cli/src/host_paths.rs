//! The host's own files that are known without a flag.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use kubehook_runtime::HostPath;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The folder that holds the default folders of checkpoints.
pub fn state_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("kubehook"))
}

pub fn checkpoint(folder: PathBuf) -> HostPath {
    HostPath::private("the checkpoint", folder)
}

pub fn kubeconfig(file: PathBuf) -> HostPath {
    HostPath::private("the kubeconfig", file)
}

/// The checkpoints and the credentials that any host of this user may use.
pub fn defaults() -> Vec<HostPath> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|file| !file.as_os_str().is_empty());
    let in_home = std::env::home_dir().map(|home| home.join(".kube/config"));
    let mut paths: Vec<_> = listed.chain(in_home).map(kubeconfig).collect();
    paths.push(HostPath::private("the service account's token", SERVICE_ACCOUNT.into()));
    paths.extend(state_folder().map(checkpoint));
    paths
}

/// The namespace of the Pod that this process runs in, if it does.
pub fn pod_namespace() -> Option<String> {
    std::env::var_os("KUBERNETES_SERVICE_HOST")?;
    Some(std::fs::read_to_string(format!("{SERVICE_ACCOUNT}/namespace")).ok()?.trim().to_owned())
}
