//! Compresses objects, and picks the dictionary of each.
//!
//! The Pods of one workload differ in a few hundred bytes, so the best dictionary for one is another of them.
//! Dictionaries stay in memory, and none is ever stored.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Weak};

use super::body::{Body, Text};
use super::cached_object::CachedObject;
use crate::Pointer;

/// A dictionary stays plain, so a group gets its own only at this member. Earlier members use that of their kind.
const MEMBERS_FOR_DICTIONARY: u32 = 4;
/// LZ4 refers back no further than this.
const MAX_DICTIONARY_BYTES: usize = 64 << 10;
/// The fewest groups at which those without a dictionary are forgotten.
const MIN_GROUPS_TO_PRUNE: usize = 4096;

static GENERATE_NAME: LazyLock<Pointer> = LazyLock::new(|| Pointer::from_steps(["metadata", "generateName"]));

/// Compresses objects in place, for all who hold them.
#[derive(Default)]
pub struct Compressor {
    /// By a hash of what the members have in common. A collision only costs memory.
    groups: HashMap<u64, Group>,
    hasher: RandomState,
    groups_after_pruning: usize,
}

/// Objects that are likely to be alike.
#[derive(Default)]
struct Group {
    dictionary: Weak<String>,
    /// The members that found no dictionary.
    members: u32,
}

impl Compressor {
    /// Compresses `object`, unless it becomes a dictionary or would not shrink.
    pub fn compress(&mut self, object: &CachedObject) {
        let text = object.text();
        let kind = &object.resource().kind;
        // The Pods of a CronJob have the number of their Job at the end of this prefix.
        let prefix = GENERATE_NAME.find(&text).unwrap_or_default().trim_end_matches(|c: char| !c.is_alphabetic());
        let by_owner = self.hasher.hash_one((kind, object.key().namespace(), prefix));
        let by_kind = self.hasher.hash_one(kind);
        let dictionary = self.dictionary(by_owner, MEMBERS_FOR_DICTIONARY, &text);
        let dictionary = dictionary.or_else(|| self.dictionary(by_kind, 1, &text)).unwrap_or_default();
        if !Arc::ptr_eq(&dictionary, &text)
            && let Some(body) = Body::compressed(&text, dictionary)
        {
            object.set_body(body);
        }
        self.prune();
    }

    /// A group's dictionary. If it has none, `text` becomes that once the group has had `members`.
    fn dictionary(&mut self, group: u64, members: u32, text: &Text) -> Option<Text> {
        let group = self.groups.entry(group).or_default();
        group.dictionary.upgrade().or_else(|| {
            group.members += 1;
            (group.members >= members && text.len() <= MAX_DICTIONARY_BYTES).then(|| {
                *group = Group { dictionary: Arc::downgrade(text), members: 0 };
                Arc::clone(text)
            })
        })
    }

    fn prune(&mut self) {
        if self.groups.len() > MIN_GROUPS_TO_PRUNE.max(2 * self.groups_after_pruning) {
            self.groups.retain(|_, group| group.dictionary.strong_count() > 0);
            self.groups_after_pruning = self.groups.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::{Decoder, Kind, Object, Projection, Resource};

    fn pod(workload: &str, number: usize, spec: Value) -> Object {
        let resource = Arc::new(Resource::built_in(&Kind::new("v1", "Pod").unwrap()).unwrap());
        let name = format!("{workload}{number}");
        let metadata = json!({"name": name, "generateName": workload, "uid": name, "labels": {"app": workload}});
        let json = json!({"metadata": metadata, "spec": spec}).to_string();
        Decoder::new(resource, Projection::default()).decode(&json).unwrap()
    }

    fn noise(seed: u64, length: usize) -> Value {
        let mut random = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(|| random.alphanumeric()).take(length).collect::<String>().into()
    }

    #[test]
    fn the_pods_of_a_workload_shrink_to_their_differences_even_if_workloads_alternate() {
        let mut compressor = Compressor::default();
        let workloads = ["web-", "db-", "backup-29000001-"];
        let pods = Vec::from_iter((0..60).map(|n| pod(workloads[n % 3], n, noise(n as u64 % 3, 4000))));
        pods.iter().for_each(|pod| compressor.compress(pod.as_cached()));
        let next_job = pod("backup-29000002-", 0, noise(2, 4000));
        compressor.compress(next_job.as_cached());

        for pod in pods[12..].iter().chain([&next_job]) {
            assert!(pod.as_cached().compressed_length().is_some_and(|length| length < 150), "{pod}");
        }
    }

    #[test]
    fn an_object_that_would_not_shrink_stays_plain() {
        let mut compressor = Compressor::default();
        let pods = Vec::from_iter((0..10).map(|n| pod("web-", n, noise(n as u64, 4000))));
        pods.iter().for_each(|pod| compressor.compress(pod.as_cached()));
        assert!(pods.iter().all(|pod| pod.as_cached().compressed_length().is_none()));
    }

    #[test]
    fn readers_share_one_decompressed_text_and_the_cached_object_does_not_keep_it() {
        let mut compressor = Compressor::default();
        let [first, second, third] = [0, 1, 2].map(|n| pod("web-", n, "x".repeat(3 << 20).into()).as_cached().clone());
        [&first, &second, &third].into_iter().for_each(|pod| compressor.compress(pod));

        let reader = first.open();
        assert!(std::ptr::eq(reader.json(), first.open().json()));
        let text = Arc::downgrade(&first.text());
        drop(reader);
        assert_eq!(second.open().json().len(), second.json_length());
        assert_eq!(text.strong_count(), 0);
    }

    #[test]
    fn groups_whose_objects_have_gone_are_forgotten() {
        let mut compressor = Compressor::default();
        for number in 0..3 * MIN_GROUPS_TO_PRUNE {
            compressor.compress(pod(&format!("job-{number}x-"), 0, Value::Null).as_cached());
        }
        assert!(compressor.groups.len() <= MIN_GROUPS_TO_PRUNE);
    }

    #[test]
    fn a_compressed_object_has_the_same_bytes_after_its_dictionary_has_gone() {
        kubehook_fuzz::run(40, prop::collection::vec(("[ab]", ".{0,40}", 0..2000_usize), 1..12), |specs| {
            let mut compressor = Compressor::default();
            let mut kept = Vec::new();
            for (number, (workload, text, repeats)) in specs.iter().enumerate() {
                let object = pod(workload, number, text.repeat(*repeats).into());
                compressor.compress(object.as_cached());
                kept.push((object.as_cached().clone(), object.json().to_owned(), workload));
            }
            for (cached, json, workload) in kept {
                let object = cached.open();
                prop_assert_eq!(object.json(), json);
                prop_assert_eq!(object.label("app").unwrap_or_default(), workload.as_str());
            }
            Ok(())
        });
    }
}
