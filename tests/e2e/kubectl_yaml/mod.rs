//! Gives the same odd manifest files to kubectl and to kubehook's reader, and compares objects and refusals.

mod generator;

use std::fs;
use std::process::Command;

use kubehook_cluster::manifests::documents;
use kubehook_tests::tool;
use proptest::prelude::*;
use serde_json::Value;

use self::generator::Generator;

const FILES: usize = 1500;
/// kubectl prints the objects of all files in a row. A file with this object follows each of the others.
const DIVIDER: &str = r#"{"apiVersion": "v1", "kind": "Divider", "metadata": {"name": "a"}}"#;

#[derive(Debug, Default)]
struct Reading {
    objects: Vec<Value>,
    errors: Vec<String>,
}

/// The object without what `kubectl label` changes, if it is one that the generator has begun.
fn comparable(mut object: Value) -> Option<Value> {
    let metadata = object.as_object_mut()?.remove("metadata")?;
    (object["kind"] == "Odd" && object["apiVersion"] == "v1" && metadata["name"] == "a").then_some(object)
}

/// Go prints a large whole float with all its digits, and a negative zero with its sign.
fn respell_go_floats(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_f64() == Some(0.0) => *value = 0.into(),
        Value::Number(number) if !number.is_i64() => *value = number.as_f64().into(),
        Value::Array(elements) => elements.iter_mut().for_each(respell_go_floats),
        Value::Object(members) => members.values_mut().for_each(respell_go_floats),
        _ => {}
    }
}

fn read_with_kubectl(files: &[String]) -> Vec<Reading> {
    let folder = tempfile::tempdir().unwrap();
    for (index, text) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("{index:05}.yaml")), text).unwrap();
        fs::write(folder.path().join(format!("{index:05}z.yaml")), DIVIDER).unwrap();
    }
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env_clear().env("HOME", folder.path()).current_dir(folder.path());
    let output = kubectl.args("label --local -o json -f . a=b".split(' ')).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);

    let mut readings = vec![Reading::default()];
    for object in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let mut object = object.unwrap();
        respell_go_floats(&mut object);
        if object["kind"] == "Divider" {
            readings.push(Reading::default());
        } else {
            readings.last_mut().unwrap().objects.extend(comparable(object));
        }
    }
    readings.pop();
    assert_eq!(readings.len(), files.len(), "{log}");
    // Other errors are about documents that parse, and are no objects.
    for line in log.lines().filter(|line| line.contains("error parsing ") || line.contains("of type float64")) {
        let name = line.split_once(".yaml").unwrap().0;
        readings[name[name.len() - 5..].parse::<usize>().unwrap()].errors.push(line.to_owned());
    }
    readings
}

fn read_with_kubehook(text: &str) -> Reading {
    let mut reading = Reading::default();
    let text = kubehook_cluster::yaml::decode(text.as_bytes()).unwrap();
    documents::for_each("file.yaml", &text, |document| match document {
        Ok(document) => reading.objects.extend(comparable(document.json.parse().unwrap())),
        Err(error) => reading.errors.push(error.to_string()),
    });
    reading
}

/// kubectl stops at a file's first error, and has none for text that it drops.
fn agree(theirs: &Reading, ours: &Reading) -> bool {
    if theirs.errors.is_empty() {
        ours.objects == theirs.objects && ours.errors.iter().all(|error| error.contains("kubectl ignores the text"))
    } else {
        ours.objects.starts_with(&theirs.objects) && !ours.errors.is_empty()
    }
}

/// Returns how many of the files kubectl refuses.
#[track_caller]
fn compare(files: &[String]) -> usize {
    let readings = read_with_kubectl(files);
    let difference = |(text, theirs): (&String, &Reading)| {
        let ours = read_with_kubehook(text);
        let show = |reading: &Reading| format!("{} {:?}", Value::from(reading.objects.clone()), reading.errors);
        (!agree(theirs, &ours)).then(|| format!("{text:?}\n kubectl: {}\nkubehook: {}\n", show(theirs), show(&ours)))
    };
    let mut differences: Vec<String> = files.iter().zip(&readings).filter_map(difference).collect();
    differences.sort_by_key(String::len);
    let shortest = &differences[..differences.len().min(5)];
    assert!(differences.is_empty(), "{} files differ, such as\n{}", differences.len(), shortest.join("\n"));
    readings.iter().filter(|reading| !reading.errors.is_empty()).count()
}

#[test]
fn fuzz_manifests_against_kubectl() {
    kubehook_fuzz::run(1, any::<u64>().no_shrink(), |seed| {
        let mut generator = Generator::new(seed);
        let refused = compare(&Vec::from_iter((0..FILES).map(|_| generator.file())));
        prop_assert!((FILES / 5..FILES * 4 / 5).contains(&refused), "kubectl refuses {} files", refused);
        Ok(())
    });
}

#[test]
fn every_odd_scalar_is_read_as_kubectl_reads_it_with_each_tag_and_as_a_key() {
    let mut files = Vec::new();
    for scalar in generator::scalars() {
        files.push(format!("{}{scalar}: 1\n", generator::HEAD));
        files.extend(generator::TAGS[..8].iter().map(|tag| format!("{}a: {tag}{scalar}\n", generator::HEAD)));
    }
    assert!(compare(&files) < files.len() * 2 / 3);
}

#[test]
fn a_directive_is_refused_before_the_first_document_and_ignored_after_one() {
    let head = generator::HEAD;
    assert_eq!(compare(&[format!("%YAML 1.1\n---\n{head}"), format!("{head}...\n%YAML 1.1\n---\n{head}")]), 1);
}

#[test]
fn the_limits_on_aliases_and_long_keys_are_those_of_kubectl() {
    let head = generator::HEAD;
    let list = "1,".repeat(200);
    let aliases = |count| format!("{head}a: &a [{list}]\nb: [{}]\n", "*a,".repeat(count));
    let merges = |count| format!("{head}a: &a {{k: [{list}]}}\nb: {{<<: [{}]}}\n", "*a,".repeat(count));
    let long_key = |length| format!("{head}{}: 1\n", "é".repeat(length));
    for files in [[aliases(207), aliases(208)], [merges(205), merges(206)], [long_key(1024), long_key(1025)]] {
        assert_eq!(compare(&files), 1);
    }
}
