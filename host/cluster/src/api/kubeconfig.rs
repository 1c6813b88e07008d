//! Reads kubeconfig files within the limit on credentials. kube reads each file whole, whatever its size.

use std::path::Path;

use kube::config::{Kubeconfig, KubeconfigError};

use crate::bounded::{self, MAX_CREDENTIALS_BYTES};
use crate::yaml;

/// Reads and merges the files, in order.
pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Kubeconfig, String> {
    let merge = |merged: Kubeconfig, path| merged.merge(read_one(AsRef::as_ref(&path))?).map_err(describe);
    paths.into_iter().try_fold(Kubeconfig::default(), merge)
}

fn read_one(path: &Path) -> Result<Kubeconfig, String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if metadata.is_file() {
        bounded::check_size(metadata.len(), MAX_CREDENTIALS_BYTES).map_err(|error| error.to_string())?;
        // This resolves the paths in the file against its folder, which a pipe does not have.
        return Kubeconfig::read_from(path).map_err(describe);
    }
    let bytes = bounded::read_file(path, MAX_CREDENTIALS_BYTES).map_err(|error| error.to_string())?;
    Kubeconfig::from_yaml(&yaml::decode(&bytes).map_err(|error| error.to_string())?).map_err(describe)
}

/// Checks the size of each certificate, key and token file that `context` uses.
pub fn check_named_files(kubeconfig: &Kubeconfig, context: &str) -> Result<(), String> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context);
    let Some(context) = context.and_then(|named| named.context.as_ref()) else { return Ok(()) };
    let clusters = kubeconfig.clusters.iter().filter(|named| named.name == context.cluster);
    let users = kubeconfig.auth_infos.iter().filter(|named| Some(&named.name) == context.user.as_ref());
    let authorities = clusters.flat_map(|named| &named.cluster).map(|cluster| &cluster.certificate_authority);
    let credentials = users
        .flat_map(|named| &named.auth_info)
        .flat_map(|user| [&user.client_certificate, &user.client_key, &user.token_file]);
    authorities.chain(credentials).flatten().try_for_each(|path| {
        let size = Path::new(path).metadata().map_or(0, |metadata| metadata.len());
        bounded::check_size(size, MAX_CREDENTIALS_BYTES).map_err(|error| format!("cannot read {path}: {error}"))
    })
}

/// The error without any of the file's content.
pub fn describe(error: KubeconfigError) -> String {
    match error {
        // The library's own message quotes the lines around the fault, tokens included.
        KubeconfigError::Parse(error) => yaml::Error::from(*error).to_string(),
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        other => other.to_string(),
    }
}
