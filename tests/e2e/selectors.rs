//! Label and field selectors, fuzzed against the API server's.

use kubehook_cluster::{FieldSelector, Kind, LabelSelector, Object, Query, Resource};
use kubehook_fuzz::{edits, run};
use kubehook_tests::{Api, Cluster, Namespace};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

#[rustfmt::skip]
const LABEL_TOKENS: &[&[u8]] = &[
    b",", b"=", b"==", b"!=", b"!", b"(", b")", b" in ", b" notin ", b">", b"<", b" ", b"\t", b"/", b".", b"-", b"_", b"+", b"0", b"A",
    b"in", b"\xc2\xa0", b"a-word-of-just-over-thirty-two-bytes",
];
const LABEL_TERMS: &[&str] =
    &["a", "!a", "a=b", "a.io/n!=", "a in (b,c)", "a notin (,b)", "a.io/n>1", "a.io/n<10", "in"];
const FIELD_TOKENS: &[&[u8]] = &[b",", b"=", b"==", b"!=", b"!", b" ", b"\\", b"\\,", b"\\=", b"\\\\", b".", b"a"];
const FIELD_TERMS: &[&str] = &["metadata.name=a", "metadata.name!=b", "metadata.name==c", r"metadata.name!=a\,b"];

/// ConfigMaps with various labels, in a namespace of their own.
struct Maps {
    api: Api,
    namespace: Namespace,
    objects: Vec<Object>,
}

impl Maps {
    fn create() -> Self {
        let namespace = crate::namespace("selectors");
        let resource = Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap();
        let mut decoder = Query::all(resource.into()).decoder();
        let labels = [
            ("a", json!({"a": "b", "a.io/n": "5"})),
            ("b", json!({"a": "", "a.io/n": "010"})),
            ("c", json!({"a": "c", "a.io/n": "x", "in": "in"})),
            ("d", json!({})),
        ];
        let objects = labels.map(|(name, labels)| namespace.put_with(name, 1, "labels", labels));
        let objects = objects.iter().map(|object| decoder.decode(&object.to_string()).unwrap()).collect();
        Self { api: Cluster::shared().api(), namespace, objects }
    }

    fn ours(&self, matches: impl Fn(&Object) -> bool) -> Vec<String> {
        self.objects.iter().filter(|object| matches(object)).map(|object| object.key().name().to_owned()).collect()
    }

    /// The names that the API server selects, or its refusal.
    fn theirs(&self, parameter: &str, selector: &str) -> Result<Vec<String>, String> {
        let selector = utf8_percent_encode(selector, NON_ALPHANUMERIC);
        let path = format!("/api/v1/namespaces/{}/configmaps?{parameter}={selector}", self.namespace);
        let list = self.api.try_send("GET", &path, &Value::Null).map_err(|error| error.to_string())?;
        let name = |item: &Value| item["metadata"]["name"].as_str().unwrap().to_owned();
        Ok(list["items"].as_array().unwrap().iter().map(name).collect())
    }
}

fn texts(terms: &'static [&str], tokens: &'static [&[u8]]) -> impl Strategy<Value = String> {
    let parts = (prop::collection::vec(select(terms), 1..3), edits(tokens));
    parts.prop_map(|(terms, edits)| edits.apply_to_text(&terms.join(",")))
}

/// What kubehook sends is its own spelling of a selector, so the server must accept that and select the same objects.
/// What the server accepts as it was typed, kubehook must accept and read the same way.
#[test]
fn fuzz_label_selectors() {
    let maps = Maps::create();
    // The server's lexer takes a NUL for the end of the text.
    run(400, texts(LABEL_TERMS, LABEL_TOKENS).prop_map(|text| text.replace('\0', "")), |text| {
        let selector = text.parse::<LabelSelector>();
        let ours = selector.as_ref().ok().map(|selector| maps.ours(|object| selector.matches(object)));
        if let Ok(theirs) = maps.theirs("labelSelector", &text) {
            prop_assert_eq!(&ours, &Some(theirs));
        }
        if let (Ok(selector), Some(ours)) = (selector, ours) {
            prop_assert_eq!(maps.theirs("labelSelector", &selector.to_string()), Ok(ours));
        }
        Ok(())
    });
}

/// Only the server knows which fields it can select by, so it may refuse a field that kubehook accepts.
#[test]
fn fuzz_field_selectors() {
    let maps = Maps::create();
    run(400, texts(FIELD_TERMS, FIELD_TOKENS), |text| {
        let selector = text.parse::<FieldSelector>();
        let ours = selector.as_ref().ok().map(|selector| maps.ours(|object| selector.matches(object)));
        // kubehook drops the spaces around a value, and refuses a term with no field, which the server ignores.
        if !text.contains(char::is_whitespace)
            && !text.split(',').any(|term| term.starts_with(['=', '!']))
            && let Ok(theirs) = maps.theirs("fieldSelector", &text)
        {
            prop_assert_eq!(&ours, &Some(theirs));
        }
        if let (Ok(selector), Some(ours)) = (selector, ours) {
            match maps.theirs("fieldSelector", &selector.to_string()) {
                Ok(theirs) => prop_assert_eq!(ours, theirs),
                Err(refusal) => {
                    prop_assert!(refusal.contains("field label") || refusal.contains("known field"), "{}", refusal)
                }
            }
        }
        Ok(())
    });
}
