//! Reading and writing YAML. `tests/e2e/kubectl_yaml` compares the manifest reader with kubectl.

use kubehook_fuzz::{edits, run};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{object, value};
use crate::manifests::{Manifests, documents, field_lines};
use crate::{Clock, MemoryCluster, Pointer, yaml};

#[rustfmt::skip]
const TOKENS: &[&[u8]] = &[
    b"\n", b"\r\n", b"\r", b"\n---\n", b"\n--- ", b"\n...\n", b"\n%YAML 1.1\n", b": ", b"- ", b"? ", b" #", b"&a ", b"*a", b"<<: *a\n", b"!!str ",
    b"!x ", b"|\n", b">-\n", b"'", b"\"", b"[", b"]", b"{", b"}", b",", b"  ", b"\t", b"\\", b"~", b"0644", b".inf", b"\xc2\xa0",
    b"\xe2\x80\xa8",
];
const DOCUMENTS: &[&str] = &[
    "a: &a {b: 1, c: [x, 'y']}\nd:\n  <<: *a\n  b: 2\ne: *a\n",
    "text: |\n  one\n  ---\n  two\nfolded: >\n  a\n  b\n1: yes\n1: 0x10\n",
    "# only a comment\n",
    "apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a, labels: {b: c}}\n  stringData: {k: v}\n",
    "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n  labels:\n    b: c\n",
];

fn file() -> impl Strategy<Value = String> {
    let document = prop_oneof![
        2 => select(DOCUMENTS).prop_map(str::to_owned),
        1 => value().prop_map(|value| yaml::to_text(&value)),
        1 => object().prop_map(|object| yaml::to_text(&object)),
    ];
    let parts = (prop::collection::vec(document, 1..4), edits(TOKENS));
    parts.prop_map(|(documents, edits)| edits.apply_to_text(&documents.join("---\n")))
}

/// The pointers to a value and to all values in it.
fn pointers(value: &Value, steps: &[&str]) -> Vec<Pointer> {
    let mut found = vec![Pointer::from_steps(steps.iter().copied())];
    for (key, member) in value.as_object().into_iter().flatten() {
        found.extend(pointers(member, &[steps, &[key]].concat()));
    }
    for (index, element) in value.as_array().into_iter().flatten().enumerate() {
        found.extend(pointers(element, &[steps, &[&index.to_string()]].concat()));
    }
    found
}

#[test]
fn fuzz_yaml_documents() {
    run(1000, file(), |text| {
        let mut wanted = Vec::new();
        documents::for_each("file", &text, |document| {
            if let Ok(documents::Document { line, json }) = document {
                wanted.extend(pointers(&json.parse().unwrap(), &[]).into_iter().map(|pointer| (line, pointer)));
            }
        });
        let last_line = text.split(['\n', '\r']).count() as u64;
        for ((start, pointer), line) in wanted.iter().zip(field_lines("file", &text, &wanted)) {
            prop_assert!(line.is_some_and(|line| (*start..=last_line).contains(&line)), "{:?} at {:?}", pointer, line);
        }
        Ok(())
    });
}

#[test]
fn fuzz_yaml_writer() {
    run(1000, value(), |value| {
        let value = json!({"value": value});
        let text = yaml::to_text(&value);
        prop_assert_eq!(yaml::documents::<Value>(&text), Ok(vec![value]), "{}", text);
        Ok(())
    });
}

#[test]
fn fuzz_yaml_manifests() {
    run(500, file(), |text| {
        let mut manifests = Manifests::default();
        let read = manifests.read_bytes("file", text.as_bytes());
        for manifest in &manifests.objects {
            if let Ok(body) = manifest.body() {
                prop_assert_eq!(body["kind"].as_str(), Some(manifest.kind.name()));
            }
        }
        if let Err(error) = read.and_then(|()| MemoryCluster::new(Clock::system()).replace_all(manifests.objects)) {
            prop_assert!(error.to_string().starts_with("file:"), "{}", error);
        }
        Ok(())
    });
}
