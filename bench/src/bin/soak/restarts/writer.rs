//! Creates, updates and deletes ConfigMaps at a steady rate.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use kubehook_tests::{Api, config_map, eventually};
use serde_json::{Value, json};

const WRITERS: u32 = 4;
const WRITES_PER_SECOND: u32 = 300;
const NAMES_PER_WRITER: usize = 100;
/// These names get a third of the writes, so their objects come and go, and are recreated, while a host is down.
const BUSY_NAMES_PER_WRITER: usize = 5;
const DELETE_EVERY: u32 = 5;
/// After one write in this many, the object is never written again. So final states date from the whole run.
const ABANDON_EVERY: u32 = 300;

/// For the last version of each object, when its deletion was first requested.
pub type DeleteRequests = HashMap<u64, SystemTime>;

pub struct Writers {
    should_stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<DeleteRequests>>,
}

impl Writers {
    /// Starts to write to the collection at `path`.
    pub fn start(api: &Api, path: &str, chance: &mut Rng) -> Self {
        let should_stop = Arc::<AtomicBool>::default();
        let start = |index| {
            let writer = Writer::new(api.clone(), path, index, chance.fork());
            let should_stop = Arc::clone(&should_stop);
            thread::spawn(move || writer.run(&should_stop))
        };
        Self { threads: (0..WRITERS).map(start).collect(), should_stop }
    }

    pub fn stop(self) -> DeleteRequests {
        self.should_stop.store(true, Relaxed);
        self.threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    }
}

/// The resourceVersion of an object or a list.
pub fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

/// One thread's writes, to names that no other thread uses.
struct Writer {
    api: Api,
    path: String,
    index: u32,
    chance: Rng,
    slots: Vec<Slot>,
    delete_requests: DeleteRequests,
}

#[derive(Clone, Default)]
struct Slot {
    /// How many objects this slot has abandoned. It is part of the name.
    generation: u32,
    /// The version of the object, if it exists.
    version: Option<u64>,
}

impl Writer {
    fn new(api: Api, path: &str, index: u32, chance: Rng) -> Self {
        let slots = vec![Slot::default(); NAMES_PER_WRITER];
        Self { api, path: path.to_owned(), index, chance, slots, delete_requests: HashMap::new() }
    }

    fn run(mut self, should_stop: &AtomicBool) -> DeleteRequests {
        let interval = Duration::from_secs(1) * WRITERS / WRITES_PER_SECOND;
        while !should_stop.load(Relaxed) {
            let started = Instant::now();
            self.write();
            sleep(interval.saturating_sub(started.elapsed()));
        }
        self.delete_requests
    }

    fn write(&mut self) {
        let names = if self.chance.u8(..3) == 0 { BUSY_NAMES_PER_WRITER } else { NAMES_PER_WRITER };
        let place = self.chance.usize(..names);
        let deletes = self.chance.u32(..DELETE_EVERY) == 0;
        let slot = &mut self.slots[place];
        let name = format!("map-{}-{place}-{}", self.index, slot.generation);
        let path = format!("{}/{name}", self.path);
        let object = config_map(&name, self.chance.u64(..));
        let stored = |answer: Value| Some(version_of(&answer));
        let outcome = match slot.version {
            None => self.api.try_send("POST", &self.path, &object).map(stored),
            Some(version) if deletes => {
                self.delete_requests.entry(version).or_insert_with(SystemTime::now);
                let options = json!({"preconditions": {"resourceVersion": version.to_string()}});
                self.api.try_send("DELETE", &path, &options).map(|_| None)
            }
            Some(_) => self.api.try_send("PUT", &path, &object).map(stored),
        };
        // A write that a restart of the API server has cut off may have taken effect.
        slot.version = outcome.unwrap_or_else(|_| current_version(&self.api, &path));
        if self.chance.u32(..ABANDON_EVERY) == 0 {
            *slot = Slot { generation: slot.generation + 1, version: None };
        }
    }
}

fn current_version(api: &Api, path: &str) -> Option<u64> {
    eventually("the API server answers again", || match api.try_send("GET", path, &Value::Null) {
        Ok(object) => Some(Some(version_of(&object))),
        Err(kube::Error::Api(status)) if status.code == 404 => Some(None),
        Err(_) => None,
    })
}
