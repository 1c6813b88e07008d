use kubehook_cluster::{Decoder, Object, ObjectKey, Pointer, Projection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::resource;

fn decode(json: &str, keep: Option<&[&str]>) -> Object {
    let keep = keep.map(|pointers| pointers.iter().map(|pointer| pointer.parse().unwrap()).collect());
    Decoder::new(resource("Pod"), Projection { keep, managed_fields: false }).decode(json).unwrap()
}

/// Full of the characters that mean something to the scanner or to a pointer.
fn tricky_json() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"[a1"\\{}\[\],:~/é\n ]{0,5}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        Just(json!(-1.5e30)),
        TEXT.prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(TEXT, inner, 0..4).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

/// Every pointer into `value`, and one past the end of each.
fn pointers(value: &Value, path: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.replace('~', "~0").replace('/', "~1"), member)).collect()
        }
        Value::Array(elements) => {
            elements.iter().enumerate().map(|(index, element)| (index.to_string(), element)).collect()
        }
        _ => Vec::new(),
    };
    let here = [path.to_owned(), format!("{path}/{}", children.len()), format!("{path}/absent")];
    here.into_iter()
        .chain(children.into_iter().flat_map(|(step, child)| pointers(child, &format!("{path}/{step}"))))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_pointer_finds_what_serde_json_finds(value in tricky_json()) {
        for text in [value.to_string(), format!("{value:#}")] {
            for pointer in pointers(&value, "") {
                let found = pointer.parse::<Pointer>()?.find(&text).map(|found| found.parse::<Value>().unwrap());
                prop_assert_eq!(found.as_ref(), value.pointer(&pointer), "{}", pointer);
            }
        }
    }

    #[test]
    fn a_star_finds_in_each_element_what_serde_json_finds(elements in prop::collection::vec(tricky_json(), 1..4)) {
        let text = format!("{:#}", json!({"list": elements, "other": 1}));
        for pointer in elements.iter().flat_map(|element| pointers(element, "")) {
            let gathered = format!("/list/*{pointer}").parse::<Pointer>()?.find_all(&text).unwrap().parse::<Value>()?;
            let each = Vec::from_iter(elements.iter().filter_map(|element| element.pointer(&pointer)));
            prop_assert_eq!(gathered, json!(each), "{}", pointer);
        }
    }

    #[test]
    fn a_value_is_skipped_whole_wherever_it_falls_among_the_blocks(value in tricky_json(), run in 0..200_usize) {
        let skipped = json!([value, "\\".repeat(run), "\"]".repeat(run), value]).to_string();
        for padding in 0..64 {
            let text = format!(r#"{{"a":[{}{skipped}],"b":7}}"#, " ".repeat(padding));
            prop_assert_eq!("/b".parse::<Pointer>()?.find(&text), Some("7"));
            prop_assert_eq!("/a".parse::<Pointer>()?.find(&text[..text.len() - 8]), None);
        }
    }

    #[test]
    fn decoding_keeps_the_content_and_keep_keeps_what_it_names(spec in tricky_json(), name in r#"[a"\\é<]{1,5}"#) {
        let whole = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec, "status": 1});
        let object = decode(&format!("{whole:#}"), None);
        prop_assert_eq!((object.parse::<Value>()?, object.key().name()), (whole.clone(), name.as_str()));
        for pointer in pointers(&spec, "/spec") {
            let kept: Value = decode(&whole.to_string(), Some(&[&pointer])).parse()?;
            prop_assert_eq!((kept.pointer(&pointer), kept.get("status")), (whole.pointer(&pointer), None));
        }
    }

    #[test]
    fn an_object_that_is_cut_short_is_an_error(spec in tricky_json()) {
        let text = json!({"metadata": {"name": "a"}, "spec": spec}).to_string();
        let mut decoder = Decoder::new(resource("Pod"), Projection::default());
        for (end, _) in text.char_indices() {
            prop_assert!(decoder.decode(&text[..end]).is_err());
        }
    }
}

#[test]
fn keep_can_reach_into_every_element_or_one() {
    let pod =
        r#"{"metadata":{"name":"a"},"spec":{"containers":[{"name":"x","image":"1"},{"name":"y","image":"2"}],"b":1}}"#;
    let spec = |keep: &[&str]| decode(pod, Some(keep)).parse::<Value>().unwrap()["spec"].take();
    assert_eq!(spec(&["/spec/containers/*/image"]), json!({"containers": [{"image": "1"}, {"image": "2"}]}));
    assert_eq!(spec(&["/spec/containers/1/name", "/spec/b"]), json!({"containers": [null, {"name": "y"}], "b": 1}));
    assert_eq!(spec(&[]), Value::Null);
}

#[test]
fn differs_looks_only_where_it_points() {
    let images: Pointer = "/c/*/image".parse().unwrap();
    let before = r#"{"c":[{"image":"1","x":1}]}"#;
    assert!(!images.differs(before, r#"{"c":[{"x":2,"image":"1"}],"d":0}"#));
    for after in [r#"{"c":[{"image":"2"}]}"#, r#"{"c":[{"image":"1"},{}]}"#, "{}"] {
        assert!(images.differs(before, after), "{after}");
    }
}

#[test]
fn keys_sort_by_namespace_and_then_by_name() {
    assert!(ObjectKey::new(Some("a"), "z") < ObjectKey::new(Some("a-b"), "a"));
}

#[test]
fn an_object_does_not_show_its_content_when_formatted() {
    let object = decode(r#"{"metadata":{"name":"a","namespace":"n","resourceVersion":"7"},"data":"hunter2"}"#, None);
    assert_eq!(format!("{object} {object:?}"), "Pod/n/a Pod/n/a@7");
}

#[test]
fn the_texts_at_a_pointer_are_its_scalars_and_the_entries_of_its_maps_of_strings() {
    let json = r#"{"list": [1, "a\u00e9", true, null, [2], {"k": "v", "none": null}, {"k": 3}], "map": {"x": "y"}}"#;
    let texts = |pointer: &str| pointer.parse::<Pointer>().map(|pointer| pointer.texts(json));
    assert_eq!(texts("/list/*").unwrap_or_default(), ["1", "aé", "true", "k=v", "none="]);
    assert_eq!(texts("/map").unwrap_or_default(), ["x=y"]);
    assert_eq!(texts("/missing"), Ok(Vec::new()));
}

#[test]
fn a_star_gathers_the_values_of_every_element() {
    let json = r#"{"a": [{"b": [1, 2], "c": "x"}, {"b": [3]}, 4], "none": [], "map": {"*": {"d": [5]}}}"#;
    let gather = |pointer: &str| pointer.parse::<Pointer>().unwrap().find_all(json).map(String::from);
    let found = ["/a/*/c", "/a/*/b", "/a/*/b/*", "/none/*", "/map/*/d/0", "/map/*/d/*", "/a/2"].map(gather);
    assert_eq!(found.map(Option::unwrap), [r#"["x"]"#, "[[1, 2],[3]]", "[1,2,3]", "[]", "5", "[5]", "4"]);
    assert_eq!(["/absent/*", "/a/2/*", "/map/*/e"].map(gather), [None, None, None]);
}

#[test]
fn an_index_has_no_sign_and_no_leading_zero() {
    let find = |pointer: &str| pointer.parse::<Pointer>().unwrap().find("[7,8]");
    assert_eq!(["/0", "/1", "/00", "/01", "/+1"].map(find), [Some("7"), Some("8"), None, None, None]);
}
