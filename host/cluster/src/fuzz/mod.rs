//! Fuzz tests of this crate's parsers, and the inputs that they share. See `docs/soak.md`.

mod json;
mod selectors;
mod wire;
mod yaml;

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::{Kind, Query, Resource};

#[rustfmt::skip]
const JSON_TOKENS: &[&[u8]] = &[
    b"{", b"}", b"[", b"]", b",", b":", b"\"", b"\\", b"\\\\", b"\\\"", b"\\u0061", b"\\ud800", b" ", b"\n", b"null", b"-0", b"1e9",
    b"\xc3\xa9", b"\xc3", b"\"metadata\":", b"\"name\":\"x\",", b"\"items\":[],", b"\"type\":\"DELETED\",",
];

fn query(kind: &str) -> Query {
    Query::all(Arc::new(Resource::built_in(&Kind::new("v1", kind).unwrap()).unwrap()))
}

/// Strings that are full of what JSON, YAML or a pointer gives a meaning to.
fn text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a", "b", "0", "1", "01", "+1", "\"", "\\", "{", "}", "[", "]", ",", ":", "~", "/", "é", "\u{1f980}", "\n", " ", "\t",
        "#", "&", "- ", "---", "...", "%", "yes", "null", "<<", "'", "|", "\r", "0x", ".", "e", "_",
        "a string that is longer than one block of the scanner, at 64 bytes",
    ];
    prop::collection::vec(select(PIECES), 0..4).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        select(&[0.5, -1.5e30][..]).prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

/// A ConfigMap with any content.
fn object() -> impl Strategy<Value = Value> {
    (text(), text(), value(), value()).prop_map(|(name, label, managed, data)| {
        let metadata = json!({
            "name": format!("n{name}"), "namespace": "ns", "uid": "u", "resourceVersion": "7",
            "labels": {"k": label}, "annotations": {"a": "b"}, "managedFields": managed,
        });
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    })
}

/// The value of `text`, if it is JSON in which no object has a key twice. An API server sends no other.
fn unambiguous(text: &str) -> Option<Value> {
    fn members(value: &Value) -> usize {
        match value {
            Value::Object(map) => map.len() + map.values().map(members).sum::<usize>(),
            Value::Array(list) => list.iter().map(members).sum(),
            _ => 0,
        }
    }
    let value = serde_json::from_str(text).ok()?;
    let without_escapes = text.replace("\\\\", "").replace("\\\"", "");
    let colons: usize = without_escapes.split('"').step_by(2).map(|outside| outside.matches(':').count()).sum();
    (colons == members(&value)).then_some(value)
}

/// What the decoder should make of a ConfigMap, or `None` if it has no name.
fn decoded(mut object: Value) -> Option<Value> {
    object.pointer("/metadata/name")?.as_str().filter(|name| !name.is_empty())?;
    object["metadata"].as_object_mut()?.remove("managedFields");
    object["apiVersion"] = "v1".into();
    object["kind"] = "ConfigMap".into();
    Some(object)
}
