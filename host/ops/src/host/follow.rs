//! Reads the plugin folder, and the manifest files of an in-memory cluster, whenever they may have changed.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use kubehook_runtime::{FileWatch, ManifestFiles, PluginFiles, PluginFolder};
use tokio::sync::mpsc;
use tokio::task::{block_in_place, yield_now};
use tracing::error;

/// Sends the plugins that each successful scan of `folder` finds.
pub async fn follow_plugin_folder(folder: PluginFolder, scans: mpsc::UnboundedSender<Vec<PluginFiles>>) {
    let scan = |folder: &mut PluginFolder| folder.scan().map(|plugins| drop(scans.send(plugins)));
    follow(folder, PluginFolder::folders, scan, |_| Duration::ZERO, "the plugins stay as they are").await;
}

pub async fn follow_manifests(files: ManifestFiles) {
    follow(
        files,
        ManifestFiles::folders,
        ManifestFiles::sync,
        ManifestFiles::idle_scan_time,
        "the cluster stays as it was",
    )
    .await;
}

/// Calls `read` after each change in the `folders` of `files`, and never returns.
///
/// Each new error is logged once, followed by `consequence`.
async fn follow<Files, Error: Display>(
    mut files: Files,
    folders: impl Fn(&Files) -> BTreeSet<PathBuf>,
    read: impl Fn(&mut Files) -> Result<(), Error>,
    idle_scan_time: impl Fn(&Files) -> Duration,
    consequence: &str,
) {
    let mut watch = FileWatch::default();
    let mut last_problem = None;
    loop {
        let watched = block_in_place(|| folders(&files));
        // If the process began to exit during a read, the task must end here: a timer would panic.
        yield_now().await;
        watch.changed_after_scan(&watched, idle_scan_time(&files)).await;
        let problem = block_in_place(|| read(&mut files)).err().map(|error| error.to_string());
        if let Some(new) = problem.as_ref().filter(|_| problem != last_problem) {
            error!("{new}\n{consequence}");
        }
        last_problem = problem;
    }
}
