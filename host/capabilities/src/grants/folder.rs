//! The grant of a folder, and its quota.
//!
//! `kubehook-sandbox` enforces the quota. What other processes add counts after about ten seconds, or later in a very
//! large folder. A writable folder inside another of the same plugin has the outer one's quota. A rename or a hard
//! link between two quotas fails with `EXDEV`.

use std::fmt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use kubehook_sandbox::{Quota, Refusal, RefusalCause};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::units;

const DEFAULT_QUOTA: Quota = Quota { bytes: 1 << 30, files: 100_000 };

/// A folder that a plugin can open.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FolderGrant {
    /// The folder's path, relative to the settings file. The folder must exist. In a plugin's manifest, this is the
    /// path that the plugin must see.
    pub path: PathBuf,
    /// The path at which the plugin sees the folder. The default is `path`.
    #[serde(default, rename = "as")]
    pub seen_as: Option<String>,
    /// Whether the plugin can change the folder's content.
    #[serde(default)]
    pub writable: bool,
    /// The most bytes that a writable folder may hold. Past it the plugin gets `ENOSPC`.
    #[serde(default, deserialize_with = "some_bytes", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = "1Gi"))]
    pub max_size: Option<u64>,
    /// The most files, folders and links that a writable folder may hold. Past it the plugin gets `ENOSPC`.
    #[serde(default, deserialize_with = "some_count", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = DEFAULT_QUOTA.files))]
    pub max_files: Option<u64>,
}

fn some_bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    units::bytes(deserializer).map(Some)
}

fn some_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    units::count(deserializer).map(|count| Some(count as u64))
}

impl FolderGrant {
    /// The path at which the plugin sees the folder.
    pub fn guest_path(&self) -> String {
        self.seen_as.clone().unwrap_or_else(|| self.path.to_string_lossy().into_owned())
    }

    /// The most that the folder may hold, if it is writable.
    pub fn quota(&self) -> Quota {
        Quota {
            bytes: self.max_size.unwrap_or(DEFAULT_QUOTA.bytes),
            files: self.max_files.unwrap_or(DEFAULT_QUOTA.files),
        }
    }

    /// Whether this grant gives all that `need` asks for. A need that states no quota is met by any.
    pub(super) fn meets(&self, need: &Self) -> bool {
        self.guest_path() == need.guest_path()
            && self.writable >= need.writable
            && need.max_size.is_none_or(|bytes| bytes <= self.quota().bytes)
            && need.max_files.is_none_or(|files| files <= self.quota().files)
    }
}

/// Formats the grant as one line of YAML.
impl fmt::Display for FolderGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = serde_json::Value::from(self.path.to_string_lossy());
        let seen_as = serde_json::Value::from(self.guest_path());
        write!(f, "{{path: {path}, as: {seen_as}, writable: {}", self.writable)?;
        if let Some(bytes) = self.max_size {
            write!(f, ", maxSize: {}", exact_size(bytes))?;
        }
        if let Some(files) = self.max_files {
            write!(f, ", maxFiles: {files}")?;
        }
        f.write_str("}")
    }
}

/// A size in the largest unit that needs no rounding.
fn exact_size(bytes: u64) -> String {
    let units = [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    let unit = units.into_iter().find(|(_, size)| bytes.is_multiple_of(*size));
    unit.map_or_else(|| bytes.to_string(), |(name, size)| format!("{}{name}", bytes / size))
}

/// Says why a quota refused an operation, and how to allow it.
pub fn describe_refusal(refusal: &Refusal, settings_path: &Path) -> String {
    let folder = refusal.folder.display();
    let settings = settings_path.display();
    let raise = |key: &str| format!("to allow it, raise {key} for that folder under allow.files in {settings}");
    match &refusal.cause {
        RefusalCause::Bytes(bytes) => {
            format!("may not fill the folder {folder} past its quota of {}\n{}", ByteSize(*bytes), raise("maxSize"))
        }
        RefusalCause::Files(files) => {
            format!("may not fill the folder {folder} past its quota of {files} files\n{}", raise("maxFiles"))
        }
        RefusalCause::OtherFolder(source) => format!(
            "may not rename or link from the folder {} into {folder}, since each has its own quota\n\
             to allow it, add a writable folder that holds both under allow.files in {settings}",
            source.display()
        ),
        RefusalCause::Unmeasurable(reason) => {
            format!("may not add to the folder {folder}, since its quota cannot be checked: {reason}")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn grant(mut keys: Value) -> FolderGrant {
        keys["path"] = "/out".into();
        serde_json::from_value(keys).unwrap()
    }

    #[test]
    fn each_key_replaces_its_own_default() {
        assert_eq!(grant(json!({})).quota(), Quota { bytes: 1 << 30, files: 100_000 });
        assert_eq!(grant(json!({"maxSize": "10Gi"})).quota(), Quota { bytes: 10 << 30, files: 100_000 });
        assert_eq!(grant(json!({"maxFiles": 5})).quota(), Quota { bytes: 1 << 30, files: 5 });
    }

    #[test]
    fn a_need_for_a_larger_quota_is_unmet_and_shows_what_to_write() {
        let need = grant(json!({"writable": true, "maxSize": "2Gi", "maxFiles": 7}));
        assert!(!grant(json!({"writable": true})).meets(&need));
        assert!(grant(json!({"writable": true, "maxSize": "2Gi"})).meets(&need));
        assert!(grant(json!({"writable": true, "maxSize": 1})).meets(&grant(json!({"writable": true}))));
        assert_eq!(need.to_string(), r#"{path: "/out", as: "/out", writable: true, maxSize: 2Gi, maxFiles: 7}"#);
    }
}
