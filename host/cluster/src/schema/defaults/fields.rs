//! Reads and sets fields of an object whose values may have any type.

use serde_json::Value;

use crate::schema::types::Fields;

/// The value at `keys`, or null.
pub fn at<'a>(fields: &'a Fields, keys: &[&str]) -> &'a Value {
    let first = keys.first().and_then(|key| fields.get(*key)).unwrap_or(&Value::Null);
    keys.iter().skip(1).fold(first, |value, key| &value[key])
}

/// The map at `keys`, if there is one.
pub fn map<'a>(fields: &'a mut Fields, keys: &[&str]) -> Option<&'a mut Fields> {
    keys.iter().try_fold(fields, |fields, key| fields.get_mut(*key)?.as_object_mut())
}

/// The map at `keys`, which is created if there is no value.
pub fn ensure_map<'a>(fields: &'a mut Fields, keys: &[&str]) -> Option<&'a mut Fields> {
    keys.iter().try_fold(fields, |fields, key| fields.entry(*key).or_insert(Fields::new().into()).as_object_mut())
}

/// The maps in the list at `key`.
pub fn elements<'a>(fields: &'a mut Fields, key: &str) -> impl Iterator<Item = &'a mut Fields> + use<'a> {
    fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Sets a field that has no value.
pub fn set_default(fields: &mut Fields, key: &str, value: impl Into<Value>) {
    if !fields.contains_key(key) {
        fields.insert(key.to_owned(), value.into());
    }
}

/// Copies each entry of the map `from` that the map at `keys` lacks.
pub fn fill(fields: &mut Fields, keys: &[&str], from: Value) {
    let Value::Object(from) = from else { return };
    if !from.is_empty()
        && let Some(to) = ensure_map(fields, keys)
    {
        from.into_iter().for_each(|(key, value)| set_default(to, &key, value));
    }
}
