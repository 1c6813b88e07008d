//! The names of the Secrets that hold checkpoints. They are fixed, so that RBAC can name each one.
//!
//! For the Lease `kubehook`, the head is `kubehook-checkpoint`, and the segments are `kubehook-checkpoint-1` to `-48`.
//! Shard 2 has `kubehook-checkpoint-shard-2`, with the same suffixes.

use kubehook_cluster::ObjectKey;

/// How many Secrets hold one shard's segments.
pub const SECRET_SEGMENTS: u32 = 48;
/// The `type` of the Secrets.
pub const SECRET_TYPE: &str = "kubehook.io/checkpoint";

/// The Secrets of one group of hosts: a head and [`SECRET_SEGMENTS`] segments for each shard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretNames {
    /// The namespace of all the Secrets.
    pub namespace: String,
    /// The name of the first shard's head, with which every other name starts.
    pub name: String,
}

impl SecretNames {
    /// The default for hosts that use the Lease `lease`, which is named without a shard's suffix.
    pub fn beside_lease(namespace: &str, lease: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: format!("{lease}-checkpoint") }
    }

    /// The name of a shard's head. It does not depend on the number of shards, and a host with none is shard 0.
    pub fn head(&self, shard: u32) -> String {
        if shard == 0 { self.name.clone() } else { format!("{}-shard-{shard}", self.name) }
    }

    /// The name of a shard's segment. Segments count from 1.
    pub fn segment(&self, shard: u32, segment: u32) -> String {
        format!("{}-{segment}", self.head(shard))
    }

    /// The names of a shard's head and of all its segments.
    pub fn all(&self, shard: u32) -> Vec<String> {
        let segments = (1..=SECRET_SEGMENTS).map(|segment| self.segment(shard, segment));
        std::iter::once(self.head(shard)).chain(segments).collect()
    }

    /// Whether `key` names a head or a segment of any shard.
    pub fn contains(&self, key: &ObjectKey) -> bool {
        let suffix = key.name().strip_prefix(&self.name).filter(|_| key.namespace() == Some(&self.namespace));
        let Some(suffix) = suffix else { return false };
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let is_segment = |text: &str| text.parse().is_ok_and(|segment| (1..=SECRET_SEGMENTS).contains(&segment));
        match suffix.split('-').collect::<Vec<_>>()[..] {
            [""] => true,
            ["", segment] => is_segment(segment),
            ["", "shard", shard] => is_number(shard),
            ["", "shard", shard, segment] => is_number(shard) && is_segment(segment),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_every_shard_are_recognised_and_no_others() {
        let names = SecretNames::beside_lease("ops", "kubehook");
        let contains = |namespace, name: &str| names.contains(&ObjectKey::new(Some(namespace), name));
        for name in [0, 7].into_iter().flat_map(|shard| names.all(shard)) {
            assert!(contains("ops", &name) && !contains("shop", &name), "{name}");
        }
        for name in ["kubehook", "kubehook-checkpoints", "kubehook-checkpoint-tls", "kubehook-checkpoint-49"] {
            assert!(!contains("ops", name), "{name}");
        }
    }
}
