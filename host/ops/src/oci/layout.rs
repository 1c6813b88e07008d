//! A component as an OCI artifact: a config that describes it, and one layer that is the file.

use std::time::SystemTime;

use kubehook_runtime::PreparedPlugin;
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use serde::Deserialize;
use serde_json::json;

use super::digest::{digest_of, is_sha256};

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// The size that the OCI distribution specification asks registries to accept.
pub const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

/// A plugin that is ready to push.
pub struct Artifact {
    pub(super) module: Module,
    created: SystemTime,
    name: String,
    version: Option<String>,
    imports: Vec<String>,
    exports: Vec<String>,
}

/// The two JSON documents that describe an [`Artifact`].
pub(super) struct ArtifactJson {
    pub config: Vec<u8>,
    pub manifest: Vec<u8>,
}

impl Artifact {
    /// The same module and time always give the same digest. So `push` passes the file's modification time.
    pub fn new(module: Module, prepared: &PreparedPlugin, created: SystemTime) -> Self {
        Self {
            module,
            created: created.max(SystemTime::UNIX_EPOCH),
            name: prepared.manifest.name.clone(),
            version: prepared.manifest.version.clone(),
            imports: prepared.component().imported_interfaces(),
            exports: prepared.component().exported_interfaces(),
        }
    }

    pub(super) fn to_json(&self) -> ArtifactJson {
        let config = json!({
            "created": humantime::format_rfc3339_seconds(self.created).to_string(),
            "architecture": "wasm", "os": "wasip2", "layerDigests": [self.module.digest()],
            "component": {"imports": self.imports, "exports": self.exports},
        });
        let config = config.to_string().into_bytes();
        let descriptor =
            |kind: &str, digest: &str, bytes: &[u8]| json!({"mediaType": kind, "digest": digest, "size": bytes.len()});
        let mut layer = descriptor(LAYER, self.module.digest(), self.module.bytes());
        // Other tools use the title as a file name, so a plugin's name must not turn it into a path.
        let file = self.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        layer["annotations"] = json!({"org.opencontainers.image.title": format!("{file}.wasm")});
        let mut manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": descriptor(CONFIG, &digest_of(&config), &config), "layers": [layer],
        });
        if let Some(version) = &self.version {
            manifest["annotations"] = json!({"org.opencontainers.image.version": version});
        }
        ArtifactJson { config, manifest: manifest.to_string().into_bytes() }
    }
}

#[derive(Deserialize)]
struct Layers {
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    media_type: String,
    pub digest: String,
    pub size: u64,
}

/// The layer of an OCI manifest that holds the component.
pub fn layer(manifest: &[u8]) -> Result<Layer, String> {
    let unreadable = |error| format!("its manifest cannot be read: {error}");
    let Layers { layers } = serde_json::from_slice(manifest).map_err(unreadable)?;
    let layer = match <[Layer; 1]>::try_from(layers.unwrap_or_default()) {
        Ok([layer]) if layer.media_type == LAYER => layer,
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
