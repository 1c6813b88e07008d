//! Watch lines and list pages in any chunks, against serde_json on the whole body.

use kubehook_fuzz::{edits, run};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{JSON_TOKENS, decoded, object, query, unambiguous};
use crate::api::page::PageReader;
use crate::api::wire::WatchReader;
use crate::{Object, WatchEvent};

fn event_line() -> impl Strategy<Value = Vec<u8>> {
    let kind = select(&["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"][..]);
    (kind, object(), any::<bool>(), edits(JSON_TOKENS)).prop_map(|(kind, object, is_type_first, edits)| {
        let mut line = edits.apply(match is_type_first {
            true => format!(r#"{{"type":"{kind}","object":{object}}}"#),
            false => format!(r#"{{"object":{object},"type":"{kind}"}}"#),
        });
        line.push(b'\n');
        line
    })
}

/// Each event as a word and its JSON.
fn read_watch(body: &[u8], chunk_size: usize) -> Vec<(&'static str, String)> {
    let mut reader = WatchReader::new(&query("ConfigMap"));
    let describe = |event| match event {
        Ok(WatchEvent::Applied(object)) => ("applied", object.json().to_owned()),
        Ok(WatchEvent::Deleted(object)) => ("deleted", object.json().to_owned()),
        Ok(WatchEvent::Bookmark(version)) => ("bookmark", json!(version).to_string()),
        Err(_) => ("error", "null".to_owned()),
    };
    body.chunks(chunk_size).flat_map(|chunk| reader.feed(chunk)).map(describe).collect()
}

fn expected_event(event: &Value) -> Option<(&'static str, Value)> {
    let object = decoded(event["object"].clone());
    match (event["type"].as_str(), object, &event["object"]["metadata"]["resourceVersion"]) {
        (Some("ADDED" | "MODIFIED"), object, _) => object.map(|object| ("applied", object)),
        (Some("DELETED"), Some(object), _) => Some(("deleted", object)),
        (Some("BOOKMARK"), _, version @ Value::String(_)) => Some(("bookmark", version.clone())),
        _ => Some(("error", Value::Null)),
    }
}

#[test]
fn fuzz_watch_framing() {
    run(500, (prop::collection::vec(event_line(), 1..4), 1..200_usize), |(lines, chunk_size)| {
        let body = lines.concat();
        let mut line_by_line = Vec::new();
        for line in body.split_inclusive(|byte| *byte == b'\n') {
            let events = read_watch(line, line.len());
            let text = String::from_utf8_lossy(line);
            if let Some(event) = unambiguous(&text) {
                let parsed = events.iter().map(|(word, json)| (*word, json.parse::<Value>().unwrap()));
                prop_assert_eq!(Vec::from_iter(parsed), Vec::from_iter(expected_event(&event)), "{}", text);
            } else if text.starts_with(r#"{"type":"DELETED""#) {
                prop_assert_eq!(events.len(), 1, "a delete was dropped: {}", text);
            }
            line_by_line.extend(events);
        }
        prop_assert_eq!(read_watch(&body, chunk_size), line_by_line);
        Ok(())
    });
}

/// The page's version and objects. The reader is made to read after each chunk, however short.
fn read_page(body: &[u8], chunk_size: usize) -> Option<(String, Vec<String>)> {
    let query = query("ConfigMap");
    let mut reader = PageReader::new(&query);
    for chunk in body.chunks(chunk_size) {
        reader.feed(chunk).ok()?;
        reader.read_complete_parts().ok()?;
    }
    let page = reader.finish().ok()?;
    Some((page.version, page.objects.iter().map(Object::json).map(str::to_owned).collect()))
}

#[test]
fn fuzz_list_page() {
    let items = prop::collection::vec(prop_oneof![5 => object(), 1 => Just(json!(1234))], 0..4);
    run(500, (items, edits(JSON_TOKENS), 1..200_usize), |(items, edits, chunk_size)| {
        let intact = json!({"a": 1234, "items": items, "metadata": {"resourceVersion": "9"}}).to_string();
        prop_assert_eq!(read_page(&intact.as_bytes()[..intact.len().saturating_sub(chunk_size)], 7), None);

        let body = edits.apply(intact);
        let page = read_page(&body, chunk_size);
        prop_assert_eq!(&page, &read_page(&body, usize::MAX));
        let Some(list) = unambiguous(&String::from_utf8_lossy(&body)) else { return Ok(()) };
        let items = list["items"].as_array().into_iter().flatten().cloned().filter_map(decoded).collect();
        let expected = list["metadata"]["resourceVersion"].as_str().map(|version| (version.to_owned(), items));
        let parse = |objects: Vec<String>| objects.iter().map(|json| json.parse().unwrap()).collect::<Vec<Value>>();
        prop_assert_eq!(page.map(|(version, objects)| (version, parse(objects))), expected);
        Ok(())
    });
}
