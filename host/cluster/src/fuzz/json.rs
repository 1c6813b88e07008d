//! The scanner, the decoder and pointers, against serde_json.

use kubehook_fuzz::{edits, run};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value;

use super::{JSON_TOKENS, decoded, object, query, text, unambiguous, value};
use crate::json::{self, Scanner};
use crate::{Decoder, Pointer, Projection};

fn written(values: impl Strategy<Value = Value>) -> impl Strategy<Value = String> {
    (values, any::<bool>(), edits(JSON_TOKENS)).prop_map(|(value, is_pretty, edits)| {
        edits.apply_to_text(&if is_pretty { format!("{value:#}") } else { value.to_string() })
    })
}

/// A pointer that follows `choices` into `value`, and then takes the `last` step.
fn pointer_into(mut value: &Value, choices: &[Index], last: Option<&str>) -> Pointer {
    let mut steps = Vec::new();
    for choice in choices {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
            Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
            _ => Vec::new(),
        };
        if children.is_empty() {
            break;
        }
        let (step, child) = choice.get(&children);
        steps.push(step.clone());
        value = child;
    }
    Pointer::from_steps(steps.iter().map(String::as_str).chain(last))
}

fn paths() -> impl Strategy<Value = (Vec<Index>, Option<String>)> {
    (prop::collection::vec(any::<Index>(), 0..4), prop::option::of(text()))
}

fn count(value: &Value) -> usize {
    match value {
        Value::Object(map) => 1 + map.values().map(count).sum::<usize>().max(1),
        Value::Array(list) => 1 + list.iter().map(count).sum::<usize>().max(1),
        _ => 1,
    }
}

#[test]
fn fuzz_json_scanner() {
    run(2000, (written(value()), paths()), |(text, (choices, last))| {
        let expected = unambiguous(&text);
        let pointer = pointer_into(expected.as_ref().unwrap_or_default(), &choices, last.as_deref());
        prop_assert_eq!(pointer.to_string().parse(), Ok(pointer.clone()));
        let starred = Pointer::from_steps(["*"].into_iter().chain(pointer.steps().iter().map(String::as_str)));
        // Text that is not JSON may give any result, but it must give one.
        let whole = Scanner::new(&text).value();
        let found = pointer.find(&text);
        let gathered = starred.find_all(&text);
        let counted = json::count_values(&text);
        prop_assert!(starred.texts(&text).len() <= text.len() && !starred.differs(&text, &text));

        let Some(expected) = expected else { return Ok(()) };
        prop_assert_eq!(whole, Ok(text.trim()));
        prop_assert_eq!(counted, count(&expected));
        let found = found.map(serde_json::from_str::<Value>).transpose()?;
        prop_assert_eq!(found.as_ref(), expected.pointer(&pointer.to_string()), "at {}", pointer);
        if let Value::Array(elements) = &expected {
            let each = elements.iter().filter_map(|element| element.pointer(&pointer.to_string()).cloned());
            prop_assert_eq!(gathered.unwrap_or_default().parse::<Value>()?, each.collect::<Value>());
        }
        Ok(())
    });
}

#[test]
fn fuzz_json_decoder() {
    run(1000, (written(object()), paths()), |(text, (choices, last))| {
        let expected = unambiguous(&text);
        let pointer = pointer_into(expected.as_ref().unwrap_or_default(), &choices, last.as_deref());
        let projection = Projection { keep: Some([pointer.clone()].into()), managed_fields: false };
        let whole = query("ConfigMap").decoder().decode(&text);
        let kept = Decoder::new(query("ConfigMap").resource, projection).decode(&text);
        let secret = query("Secret").decoder().decode(&text);
        for object in [&whole, &kept, &secret].into_iter().flatten() {
            prop_assert!(
                object.labels().count() + object.annotations().count() + object.finalizers().len() < text.len()
            );
        }

        let Some(expected) = expected else { return Ok(()) };
        let Some(expected) = decoded(expected) else {
            prop_assert!(whole.is_err());
            return Ok(());
        };
        let whole = whole?;
        prop_assert_eq!(&whole.parse::<Value>()?, &expected);
        prop_assert_eq!(Some(whole.key().name()), expected["metadata"]["name"].as_str());
        prop_assert_eq!(whole.version(), expected["metadata"]["resourceVersion"].as_str().unwrap_or_default());
        let label = whole.label("k");
        prop_assert_eq!(label.as_deref(), expected["metadata"]["labels"]["k"].as_str());
        let kept: Value = kept?.parse()?;
        prop_assert_eq!(kept.pointer(&pointer.to_string()), expected.pointer(&pointer.to_string()), "at {}", pointer);
        prop_assert!(secret?.parse::<Value>().is_ok());
        Ok(())
    });
}
