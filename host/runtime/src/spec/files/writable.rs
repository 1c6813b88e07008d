//! Refuses the modules that a plugin could replace.

use std::path::{Path, PathBuf};

use super::paths::folder_of;
use super::plugin_files::{ModuleSource, PluginFiles};

/// Makes each module unusable that is in any plugin's writable folder, or that a link there leads to.
pub fn refuse_writable_modules(plugins: &mut [PluginFiles]) {
    let writable: Vec<(PathBuf, String)> = plugins.iter().flat_map(writable_folders).collect();
    if writable.is_empty() {
        return;
    }
    for plugin in plugins {
        refuse_if_writable(plugin, &writable);
        plugin.shadow.iter_mut().for_each(|shadow| refuse_if_writable(shadow, &writable));
    }
}

fn refuse_if_writable(plugin: &mut PluginFiles, writable: &[(PathBuf, String)]) {
    if !matches!(plugin.module, Ok(ModuleSource::File(_))) {
        return;
    }
    let places = [plugin.module_path.canonicalize(), folder_of(&plugin.module_path).canonicalize()];
    let holds_module = |folder: &Path| places.iter().flatten().any(|place| place.starts_with(folder));
    if let Some((folder, writer)) = writable.iter().find(|(folder, _)| holds_module(folder)) {
        plugin.module = Err(format!(
            "{} is in {}, which plugin `{writer}` may write\nmove the module, or open another folder",
            plugin.module_path.display(),
            folder.display()
        ));
    }
}

/// A folder that holds the plugin's own settings is left out, since that plugin does not load.
fn writable_folders(plugin: &PluginFiles) -> Vec<(PathBuf, String)> {
    let base = folder_of(&plugin.settings_path);
    let holds_settings = |folder: &PathBuf| base.canonicalize().is_ok_and(|base| base.starts_with(folder));
    let granted = plugin.grants.iter().flat_map(|grants| &grants.files).filter(|folder| folder.writable);
    let folders = granted.filter_map(|folder| base.join(&folder.path).canonicalize().ok());
    folders.filter(|folder| !holds_settings(folder)).map(|folder| (folder, plugin.name.to_string())).collect()
}
