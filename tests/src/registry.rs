//! The CNCF Distribution registry on loopback, as `tests/tools/registry` builds it.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::Server;
use crate::{eventually, free_ports};

/// It stops when dropped.
pub struct Registry {
    /// Its host and port.
    pub address: String,
    server: Option<Server>,
    folder: TempDir,
}

impl Registry {
    /// One that anyone may push to.
    pub fn start() -> Self {
        Self::start_with(|_| {})
    }

    /// One whose configuration is edited first.
    pub fn start_with(edit: impl FnOnce(&mut Value)) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_ports::<1>()[0]));
        let storage = json!({"filesystem": {"rootdirectory": folder.path()}});
        let mut config = json!({"version": "0.1", "storage": storage, "http": {"addr": address}});
        edit(&mut config);
        fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
        let mut registry = Self { address, server: None, folder };
        registry.resume();
        registry
    }

    /// Kills it, and keeps what it has stored.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Starts it again.
    pub fn resume(&mut self) {
        self.server = Some(Server::start("registry", "config.yml", self.folder.path()));
        eventually("the registry listens", || TcpStream::connect(&self.address).ok());
    }

    /// The file in which it keeps a blob or a manifest.
    pub fn file_of(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}
