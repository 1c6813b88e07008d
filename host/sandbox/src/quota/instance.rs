//! Which quota applies to each of an instance's descriptors.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;

use super::folder::WritableFolder;
use super::{Refusal, UsageRegistry};
use crate::Folder;

pub struct InstanceQuotas {
    /// For each preopened folder in order, the folder whose quota applies. A read-only folder has none.
    preopens: Vec<Option<Arc<WritableFolder>>>,
    /// The same for each descriptor, by its index in the resource table. An entry is replaced when its index is reused.
    descriptors: HashMap<u32, Option<Arc<WritableFolder>>>,
    refusals: Arc<Mutex<Vec<Refusal>>>,
}

impl InstanceQuotas {
    /// The quotas of `folders`, or the message that one cannot be opened.
    ///
    /// A writable folder inside another has the outer one's quota, since the guest can write to it through both.
    pub fn new(registry: &UsageRegistry, folders: &[Folder]) -> Result<Self, String> {
        let cannot_open =
            |folder: &Folder, error: io::Error| format!("cannot open the folder {}: {error}", folder.path.display());
        let resolve = |folder: &Folder| folder.path.canonicalize().map_err(|error| cannot_open(folder, error));
        let writable = folders.iter().filter(|folder| folder.writable).map(|folder| Ok((resolve(folder)?, folder)));
        let writable: Vec<(PathBuf, &Folder)> = writable.collect::<Result<_, String>>()?;

        let refusals = Arc::default();
        let open = |folder: &Folder| {
            let path = resolve(folder)?;
            let outer = writable.iter().filter(|(outer, _)| *outer != path && path.starts_with(outer));
            let outermost = outer.min_by_key(|(outer, _)| outer).map_or(folder, |(_, outer)| outer);
            Ok(Arc::new(WritableFolder {
                path: outermost.path.clone(),
                quota: outermost.quota,
                usage: registry.open(&outermost.path).map_err(|error| cannot_open(outermost, error))?,
                refusals: Arc::clone(&refusals),
            }))
        };
        let preopens = folders.iter().map(|folder| folder.writable.then(|| open(folder)).transpose());
        Ok(Self { preopens: preopens.collect::<Result<_, String>>()?, descriptors: HashMap::new(), refusals })
    }

    /// Takes the distinct refusals since the last call of this method.
    pub fn take_refusals(&self) -> Vec<Refusal> {
        std::mem::take(&mut self.refusals.lock())
    }

    /// The writable folder in which `descriptor` was opened.
    pub(super) fn folder_of(&self, descriptor: &Resource<Descriptor>) -> Option<Arc<WritableFolder>> {
        self.descriptors.get(&descriptor.rep())?.clone()
    }

    /// Records new descriptors for all preopened folders, in order.
    pub(super) fn add_preopens<'a>(&mut self, descriptors: impl Iterator<Item = &'a Resource<Descriptor>>) {
        self.descriptors.extend(descriptors.map(Resource::rep).zip(self.preopens.iter().cloned()));
    }

    pub(super) fn add_descriptor(&mut self, descriptor: &Resource<Descriptor>, folder: Option<Arc<WritableFolder>>) {
        self.descriptors.insert(descriptor.rep(), folder);
    }

    /// Makes `file` count after it is deleted. One that was opened in a read-only folder may be in any writable one.
    pub(super) fn add_open_file(&self, file: &Arc<File>, opened_in: Option<&WritableFolder>) {
        match opened_in {
            Some(folder) => folder.usage.add_open_file(file),
            None => self.preopens.iter().flatten().for_each(|folder| folder.usage.add_open_file(file)),
        }
    }
}
