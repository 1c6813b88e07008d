//! Looking at the plugins' files, and the manifests of `--from`, whenever they may have changed.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt::Display;
use std::path::PathBuf;

use kubehook_runtime::{FileWatch, ManifestFiles, PluginFolder, Runtime};
use tokio::task::block_in_place;
use tracing::error;

pub async fn follow_plugins(mut folder: PluginFolder, runtime: &mut Runtime) -> Infallible {
    follow("the plugins stay as they are", folder.folders(), || {
        (folder.scan().map(|plugins| runtime.set_plugins(plugins)), folder.folders())
    })
    .await
}

pub async fn follow_manifests(files: Option<ManifestFiles>) {
    if let Some(mut files) = files {
        follow("the cluster stays as it was", files.folders(), || (files.sync(), files.folders())).await;
    }
}

/// Calls `look` after each change in the folders that it last named, and logs each new error once.
async fn follow<E: Display>(
    meanwhile: &str,
    mut folders: BTreeSet<PathBuf>,
    mut look: impl FnMut() -> (Result<(), E>, BTreeSet<PathBuf>),
) -> Infallible {
    let (mut watch, mut reported) = (FileWatch::default(), None);
    loop {
        watch.changed(&folders).await;
        let result;
        (result, folders) = block_in_place(&mut look);
        let problem = result.err().map(|error| error.to_string());
        if let Some(new) = problem.as_ref().filter(|_| problem != reported) {
            error!("{new}\n{meanwhile}");
        }
        reported = problem;
    }
}
