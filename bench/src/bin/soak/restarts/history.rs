//! What really happened to the objects, according to etcd.

use std::collections::HashMap;
use std::time::SystemTime;

use kubehook_tests::EtcdWrite;

use super::writer::DeleteRequests;

/// One object, from its creation to its deletion. A recreated name is another object.
pub struct Life {
    pub name: String,
    /// The version of its creation, and that of each update.
    pub versions: Vec<u64>,
    pub deletion: Option<Deletion>,
}

#[derive(Clone, Copy)]
pub struct Deletion {
    pub version: u64,
    /// The object was certainly alive until this time.
    pub requested: SystemTime,
}

impl Life {
    pub fn first_version(&self) -> u64 {
        self.versions[0]
    }

    pub fn last_version(&self) -> u64 {
        self.versions[self.versions.len() - 1]
    }
}

#[derive(Default)]
pub struct History {
    /// In the order of their creation.
    pub lives: Vec<Life>,
    /// For each write's version, an index into `lives`.
    owners: HashMap<u64, usize>,
    /// When etcd reported each version, in order.
    reports: Vec<(SystemTime, u64)>,
}

impl History {
    /// `writes` must start from an empty namespace.
    pub fn new(writes: Vec<EtcdWrite>, delete_requests: &DeleteRequests) -> Self {
        let mut history = Self::default();
        let mut alive = HashMap::new();
        for EtcdWrite { name, revision, bytes, reported } in writes {
            let index = *alive.entry(name.clone()).or_insert_with(|| {
                history.lives.push(Life { name: name.clone(), versions: Vec::new(), deletion: None });
                history.lives.len() - 1
            });
            history.owners.insert(revision, index);
            history.reports.push((reported, revision));
            let life = &mut history.lives[index];
            if bytes.is_some() {
                life.versions.push(revision);
            } else {
                let requested = delete_requests[&life.last_version()];
                life.deletion = Some(Deletion { version: revision, requested });
                alive.remove(&name);
            }
        }
        history
    }

    pub fn writes(&self) -> usize {
        self.owners.len()
    }

    /// The newest version that etcd had reported by `time`.
    pub fn version_at(&self, time: SystemTime) -> u64 {
        let count = self.reports.partition_point(|(reported, _)| *reported <= time);
        self.reports[..count].last().map_or(0, |(_, version)| *version)
    }

    /// The object that the write with this version changed.
    pub fn life_at(&self, version: u64) -> Option<&Life> {
        self.owners.get(&version).map(|index| &self.lives[*index])
    }
}
