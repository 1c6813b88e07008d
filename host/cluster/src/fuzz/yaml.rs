//! The YAML layer, against the parser reading a whole file into trees.

use kubehook_fuzz::{edits, run};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{object, value};
use crate::manifests::Manifests;
use crate::{Clock, MemoryCluster, yaml};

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
