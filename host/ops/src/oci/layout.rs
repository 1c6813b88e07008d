//! A component as an OCI artifact: a config that describes it, and one layer that is the file.

use std::time::SystemTime;

use kubehook_runtime::PreparedPlugin;
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use serde::Deserialize;
use serde_json::{Value, json};

use super::digest_of;
use super::reference::is_sha256;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

/// A plugin that is ready to push.
pub struct Artifact {
    pub(super) module: Module,
    created: SystemTime,
    name: String,
    version: Option<String>,
    interfaces: [Vec<String>; 2],
}

impl Artifact {
    /// The same module and time always give the same digest.
    pub fn new(module: Module, prepared: &PreparedPlugin, created: SystemTime) -> Self {
        let (name, version) = (prepared.manifest.name.clone(), prepared.manifest.version.clone());
        Self { module, created: created.max(SystemTime::UNIX_EPOCH), name, version, interfaces: prepared.interfaces() }
    }

    /// The JSON of its config, and of its manifest.
    pub(super) fn describe(&self) -> (Vec<u8>, Vec<u8>) {
        let [imports, exports] = &self.interfaces;
        let config = json!({
            "created": humantime::format_rfc3339_seconds(self.created).to_string(),
            "architecture": "wasm", "os": "wasip2", "layerDigests": [self.module.digest()],
            "component": {"imports": imports, "exports": exports},
        });
        let config = config.to_string().into_bytes();
        let descriptor =
            |kind: &str, digest: &str, bytes: &[u8]| json!({"mediaType": kind, "digest": digest, "size": bytes.len()});
        let mut layer = descriptor(LAYER, self.module.digest(), self.module.bytes());
        // Other tools save the layer under this, so a plugin's own text must not make it a path.
        let file = self.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        layer["annotations"] = json!({"org.opencontainers.image.title": format!("{file}.wasm")});
        let mut manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": descriptor(CONFIG, &digest_of(&config), &config), "layers": [layer],
        });
        if let Some(version) = &self.version {
            manifest["annotations"] = json!({"org.opencontainers.image.version": version});
        }
        (config, manifest.to_string().into_bytes())
    }
}

#[derive(Deserialize)]
pub struct Layer {
    pub digest: String,
    pub size: u64,
}

/// The component that a manifest names.
pub fn layer(manifest: &[u8]) -> Result<Layer, String> {
    let unreadable = |error| format!("its manifest cannot be read: {error}");
    let manifest: Value = serde_json::from_slice(manifest).map_err(unreadable)?;
    let layer = match manifest["layers"].as_array().map(Vec::as_slice) {
        Some([layer]) if layer["mediaType"] == LAYER => Layer::deserialize(layer).map_err(unreadable)?,
        _ => return Err(format!("it is no WASM artifact, which has one layer, of the type {LAYER}")),
    };
    if !is_sha256(&layer.digest) {
        return Err("the digest of its layer is not SHA-256".to_owned());
    }
    if layer.size > MAX_MODULE_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_MODULE_BYTES >> 20));
    }
    Ok(layer)
}
