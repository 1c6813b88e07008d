//! Keeps defaults out of an apply: no field manager owns a default.

use serde_json::Value;

use super::apply;
use super::catalog::Catalog;

/// A manager's last apply and its new one, with their values in the form that the cluster stores.
pub struct Applies<'a> {
    catalog: &'a Catalog,
    last: Value,
    last_with_defaults: Value,
    new: Value,
}

impl<'a> Applies<'a> {
    pub fn new(catalog: &'a Catalog, mut last: Value, mut new: Value) -> Self {
        let last_with_defaults = catalog.with_defaults(last.clone());
        copy_scalars(&mut last, &last_with_defaults);
        let new_with_defaults = catalog.with_defaults(new.clone());
        copy_scalars(&mut new, &new_with_defaults);
        Self { catalog, last, last_with_defaults, new }
    }

    /// The first field in which the new apply would overwrite what someone else has set.
    ///
    /// `written` has the object as each manager last wrote it. A field that none of those has may be a default.
    pub fn conflict(&self, current: &Value, written: &[&Value]) -> Option<String> {
        let is_default = |keys: &[&str]| {
            let is_in = |body: &&Value| keys.iter().try_fold(*body, |value, key| value.get(key)).is_some();
            !written.iter().any(is_in) && self.catalog.with_defaults(without(current, keys)) == *current
        };
        apply::conflict(current, &self.last, &self.new, &is_default)
    }

    /// Merges the new apply into `current`. The defaults of the last apply are removed, and must be set again.
    pub fn merge(&self, current: &mut Value) {
        let mut bare = current.clone();
        remove_defaults("", &mut bare, &self.last, &self.last_with_defaults);
        // A value that does not come back was set by someone else, and only looked like a default.
        if self.catalog.with_defaults(bare.clone()) == *current {
            *current = bare;
        }
        apply::merge(current, &self.last, &self.new);
    }
}

/// Replaces each string and number in `written` with the one at its place in `stored`.
fn copy_scalars(written: &mut Value, stored: &Value) {
    match (written, stored) {
        (Value::Object(fields), _) => fields.iter_mut().for_each(|(name, value)| copy_scalars(value, &stored[name])),
        (Value::Array(elements), Value::Array(stored)) => {
            elements.iter_mut().zip(stored).for_each(|(element, stored)| copy_scalars(element, stored));
        }
        (written @ (Value::String(_) | Value::Number(_)), Value::String(_) | Value::Number(_)) => {
            written.clone_from(stored);
        }
        _ => {}
    }
}

/// Removes from `current` each field that `defaulted` has with the same value, and `written` lacks.
fn remove_defaults(name: &str, current: &mut Value, written: &Value, defaulted: &Value) {
    match (current, defaulted) {
        (Value::Object(fields), _) => fields.retain(|name, value| {
            let Some(default) = defaulted.get(name) else { return true };
            let is_default = written[name].is_null() && value == default;
            if !is_default {
                remove_defaults(name, value, &written[name], default);
            }
            !is_default
        }),
        (Value::Array(elements), Value::Array(defaulted)) if written.is_array() => {
            for (position, element) in elements.iter_mut().enumerate() {
                let is_same = |index: &usize| {
                    defaulted
                        .get(*index)
                        .is_some_and(|other| apply::merge_key(name, other) == apply::merge_key(name, element))
                };
                if let Some(index) = [position].into_iter().chain(0..defaulted.len()).find(is_same) {
                    remove_defaults("", element, &written[index], &defaulted[index]);
                }
            }
        }
        _ => {}
    }
}

fn without(body: &Value, keys: &[&str]) -> Value {
    let mut body = body.clone();
    if let Some((last, parents)) = keys.split_last()
        && let Some(Value::Object(parent)) = parents.iter().try_fold(&mut body, |value, key| value.get_mut(key))
    {
        parent.remove(*last);
    }
    body
}
