//! The cluster as a plugin would rebuild it from its events.

use std::collections::BTreeMap;

use serde_json::Value;

struct Known {
    uid: Value,
    /// The version last finished with; null while the add keeps failing.
    version: Value,
}

/// Reads `event-log`'s lines, or `flaky`'s, which have `failed` as well.
#[derive(Default)]
pub struct World {
    objects: BTreeMap<String, Known>,
    /// How many lines it has read.
    pub events: usize,
    /// The lines that broke promise 3.
    pub ill_formed: Vec<Value>,
}

impl World {
    /// Takes the next line.
    pub fn read(&mut self, line: &Value) {
        let (name, event) = (line["name"].as_str().unwrap(), line["event"].as_str().unwrap());
        let known = self.objects.get(name);
        let is_well_formed = known.map_or(event == "add", |known| {
            known.uid == line["uid"]
                && match event {
                    "add" => known.version.is_null(),
                    "update" => known.version == line["oldResourceVersion"] && known.version != line["resourceVersion"],
                    "resync" => known.version == line["resourceVersion"],
                    _ => true,
                }
        });
        self.events += 1;
        self.ill_formed.extend((!is_well_formed).then(|| line.clone()));

        let known =
            self.objects.entry(name.to_owned()).or_insert(Known { uid: line["uid"].clone(), version: Value::Null });
        match (event, line["failed"] == true) {
            (_, true) => {}
            ("delete", false) => drop(self.objects.remove(name)),
            (_, false) => known.version = line["resourceVersion"].clone(),
        }
    }

    /// The names on which this world and a list from the API server disagree.
    pub fn mismatches(&self, list: &Value) -> Vec<String> {
        let theirs = list["items"].as_array().unwrap().iter().map(|item| &item["metadata"]);
        let theirs: BTreeMap<&str, _> = theirs
            .map(|metadata| (metadata["name"].as_str().unwrap(), (&metadata["uid"], &metadata["resourceVersion"])))
            .collect();
        let ours: BTreeMap<&str, _> =
            self.objects.iter().map(|(name, known)| (name.as_str(), (&known.uid, &known.version))).collect();
        let names = theirs.keys().chain(ours.keys().filter(|name| !theirs.contains_key(*name)));
        names.filter(|name| ours.get(*name) != theirs.get(*name)).map(|name| (*name).to_owned()).collect()
    }
}
