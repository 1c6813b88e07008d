//! Generated objects get the same defaults in memory as in the API server's dry run.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use kubehook_cluster::manifests::Manifests;
use kubehook_cluster::{Clock, Kind, MemoryCluster, Object, Resource, yaml};
use kubehook_tests::{Cluster, eventually, in_repository};
use serde_json::{Map, Value, json};

use crate::namespace;

const OBJECTS: usize = 500;
const SEED: u64 = 1;
/// The kinds with the most defaults are generated this many times as often.
const WEIGHTS: [(&str, usize); 4] =
    [("v1 Pod", 8), ("v1 Service", 3), ("batch/v1 Job", 2), ("schemas.example.com/v1 Machine", 3)];

/// Fills in the templates of `objects.yaml`, which describes their format.
struct Generator<'a> {
    parts: &'a Value,
    random: Rng,
}

impl Generator<'_> {
    fn value(&mut self, template: &Value) -> Value {
        if let Some(choices) = template["$one"].as_array() {
            let choice = &choices[self.random.usize(..choices.len())];
            return self.value(choice);
        }
        if let Some(choices) = template["$some"].as_array() {
            let chosen: Vec<&Value> = choices.iter().filter(|_| self.random.bool()).collect();
            return chosen.into_iter().map(|choice| self.value(choice)).collect();
        }
        match template {
            Value::String(name) if name.starts_with('@') => self.value(self.parts.get(&name[1..]).unwrap()),
            Value::Array(elements) => elements.iter().map(|element| self.value(element)).collect(),
            Value::Object(fields) => self.fields(fields).into(),
            other => other.clone(),
        }
    }

    fn fields(&mut self, templates: &Map<String, Value>) -> Map<String, Value> {
        let mut fields = Map::new();
        for (key, template) in templates {
            if key == "$with" {
                fields.append(self.value(template).as_object_mut().unwrap());
            } else if !key.ends_with('?') || self.random.bool() {
                fields.insert(key.trim_end_matches('?').to_owned(), self.value(template));
            }
        }
        fields
    }
}

fn generate(file: &Value, namespace: &str) -> Vec<Value> {
    let mut generator = Generator { parts: &file["parts"], random: Rng::with_seed(SEED) };
    let weight = |kind: &str| WEIGHTS.iter().find(|(name, _)| *name == kind).map_or(1, |(_, weight)| *weight);
    let templates = file["objects"].as_object().unwrap().iter();
    let templates = templates.flat_map(|template| std::iter::repeat_n(template, weight(template.0)));
    let build = |(index, (kind, template)): (usize, (&String, &Value))| {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let mut object = generator.value(template);
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        object["metadata"]["namespace"] = namespace.into();
        if object["metadata"]["name"].is_null() {
            object["metadata"]["name"] = format!("generated-{index}").into();
        }
        object
    };
    templates.cycle().take(OBJECTS).enumerate().map(build).collect()
}

/// The object as a new in-memory cluster stores it.
fn in_memory(definition: &Value, object: &Value) -> Object {
    let mut manifests = Manifests::default();
    manifests.read_bytes("objects.yaml", format!("{definition}\n---\n{object}\n").as_bytes()).unwrap();
    let cluster = MemoryCluster::new(Clock::system());
    let admitted = cluster.admit(manifests.objects).pop().unwrap();
    assert!(admitted.has_schema && admitted.problems.is_empty(), "{:?} in {object}", admitted.problems);
    cluster.store(&admitted.object.unwrap()).unwrap()
}

/// Removes the fields in which docs/in-memory.md says that the two differ.
fn comparable(kind: &Kind, mut object: Value) -> Value {
    let mut remove = |parent: &str, names: &str| {
        let fields = object.pointer_mut(parent).and_then(Value::as_object_mut);
        fields.into_iter().for_each(|fields| fields.retain(|name, _| !names.split(' ').any(|other| other == name)));
    };
    remove("/metadata", "uid resourceVersion creationTimestamp generation managedFields");
    match kind.name() {
        "Pod" => remove("/spec", "priority preemptionPolicy"),
        "PersistentVolume" | "PersistentVolumeClaim" => remove("/metadata", "finalizers"),
        "DaemonSet" => remove("/metadata", "annotations"),
        "Service" => {
            remove("/spec", "clusterIP clusterIPs ipFamilies ipFamilyPolicy");
            ["/spec/ports/0", "/spec/ports/1"].into_iter().for_each(|port| remove(port, "nodePort"));
        }
        "Job" => {
            remove("/spec", "selector");
            for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
                remove(labels, "controller-uid batch.kubernetes.io/controller-uid");
            }
        }
        _ => {}
    }
    if !matches!(kind.name(), "Namespace" | "PersistentVolumeClaim") {
        remove("", "status");
    }
    if let Some(tolerations) = object.pointer_mut("/spec/tolerations").and_then(Value::as_array_mut) {
        tolerations.retain(|toleration| !toleration["key"].as_str().unwrap().starts_with("node.kubernetes.io/"));
        if tolerations.is_empty() {
            object["spec"]["tolerations"].take();
        }
    }
    object
}

/// Adds a line for each place where the two differ. In a built-in kind, a null is the same as no value.
fn compare(path: &str, ours: Option<&Value>, theirs: Option<&Value>, is_built_in: bool, lines: &mut BTreeSet<String>) {
    match (ours, theirs) {
        (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{path}.{key}"), ours.get(key), theirs.get(key), is_built_in, lines);
            }
        }
        (Some(Value::Array(ours)), Some(Value::Array(theirs))) => {
            for index in 0..ours.len().max(theirs.len()) {
                compare(&format!("{path}[{index}]"), ours.get(index), theirs.get(index), is_built_in, lines);
            }
        }
        (None | Some(Value::Null), None | Some(Value::Null)) if is_built_in => {}
        _ if ours == theirs => {}
        _ => drop(lines.insert(format!("{path} is {} in memory, and {} on the server", json!(ours), json!(theirs)))),
    }
}

#[test]
fn generated_objects_get_the_defaults_of_the_api_server() {
    let text = fs::read_to_string(in_repository("tests/e2e/schemas/objects.yaml")).unwrap();
    let file: Value = yaml::documents(&text).unwrap().remove(0);
    let api = Cluster::shared().api();
    let namespace = namespace("defaults");
    api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &file["definition"]);
    eventually("the kind is served", || {
        api.try_send("GET", "/apis/schemas.example.com/v1/machines", &Value::Null).ok()
    });

    let mut differences = BTreeSet::new();
    for object in generate(&file, &namespace.name) {
        let stored = in_memory(&file["definition"], &object);
        let Resource { kind, plural, namespaced } = &**stored.resource();
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        let scope = if *namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        let path = format!("/{root}/{}{scope}/{plural}?dryRun=All&fieldValidation=Strict", kind.api_version());
        match api.try_send("POST", &path, &object) {
            Err(error) => drop(differences.insert(format!("the server refuses {stored}: {error}"))),
            Ok(answer) => {
                let ours = comparable(kind, stored.parse().unwrap());
                let is_built_in = kind.name() != "Machine";
                compare(kind.name(), Some(&ours), Some(&comparable(kind, answer)), is_built_in, &mut differences);
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
