//! One pass over an object, which checks each value, normalises it and sets defaults.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use super::types::{DefaultValue, Field, Fields, Null, Struct, Type};
use super::violation::{Fault, Path, Step, Violation};
use super::{built_in, quantity};

/// Base64 as Go decodes it.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub struct Walk<'a> {
    report: &'a mut dyn FnMut(Violation<'_>),
    added_bytes: usize,
    max_added_bytes: usize,
}

impl<'a> Walk<'a> {
    pub fn new(report: &'a mut dyn FnMut(Violation<'_>), max_added_bytes: usize) -> Self {
        Self { report, added_bytes: 0, max_added_bytes }
    }

    /// The size of the defaults that were set, or `None` if some were left out because of the limit.
    pub fn added_bytes(&self) -> Option<usize> {
        Some(self.added_bytes).filter(|added| *added <= self.max_added_bytes)
    }

    fn structure(&mut self, schema: &Struct, fields: &mut Fields, path: &Path<'_>) {
        self.fields(schema, fields, Some(path));
        if let Some(defaulter) = schema.defaulter.filter(|_| self.added_bytes().is_some()) {
            defaulter(fields);
        }
    }

    /// Walks the fields of a struct, and does not run its defaulter.
    pub fn fields(&mut self, schema: &Struct, fields: &mut Fields, parent: Option<&Path<'_>>) {
        fields.retain(|name, value| {
            let path = Path { parent, step: Step::Key(name) };
            let Some(field) = schema.fields.get(name).or(schema.others.as_ref()) else {
                (self.report)(Violation { path: &path, value, fault: Fault::UnknownField(schema) });
                return true;
            };
            let is_present = self.field(field, value, &path);
            is_present && !(field.drops_zero && field.value_type.is_zero(value))
        });
        for name in &schema.defaulted {
            if fields.contains_key(name) {
                continue;
            }
            let Some(field) = schema.fields.get(name) else { continue };
            if let Some(mut value) = self.take_default(field, name.len()) {
                self.value(&field.value_type, &mut value, &Path { parent, step: Step::Key(name) });
                fields.insert(name.clone(), value);
            }
        }
    }

    /// Returns whether the field has a value.
    fn field(&mut self, field: &Field, value: &mut Value, path: &Path<'_>) -> bool {
        if value.is_null() {
            *value = match field.null {
                Null::Kept => return true,
                Null::Zero => field.value_type.zero(),
                Null::Absent => match self.take_default(field, 0) {
                    Some(default) => default,
                    None => return false,
                },
            };
        }
        self.value(&field.value_type, value, path);
        true
    }

    fn take_default(&mut self, field: &Field, name_bytes: usize) -> Option<Value> {
        let DefaultValue { value, bytes } = field.default.as_ref()?;
        self.added_bytes = self.added_bytes.saturating_add(name_bytes + bytes + r#""":,"#.len());
        self.added_bytes().map(|_| value.clone())
    }

    fn value(&mut self, wanted: &Type, value: &mut Value, path: &Path<'_>) {
        match (wanted, &mut *value) {
            (Type::Struct(schema), Value::Object(fields)) => self.structure(schema, fields, path),
            (Type::BuiltIn(index), Value::Object(fields)) => self.structure(built_in::get(*index), fields, path),
            (Type::List(element), Value::Array(elements)) => {
                for (index, value) in elements.iter_mut().enumerate() {
                    let path = Path { parent: Some(path), step: Step::Index(index) };
                    if !self.field(element, value, &path) {
                        self.value(&element.value_type, value, &path);
                    }
                }
            }
            _ => {
                if !normalise_scalar(wanted, value) {
                    (self.report)(Violation { path, value, fault: Fault::WrongType(wanted) });
                }
            }
        }
    }
}

/// Gives `value` the form in which an API server stores it, and returns whether it has the type.
fn normalise_scalar(wanted: &Type, value: &mut Value) -> bool {
    match (wanted, &*value) {
        (Type::Any, _)
        | (Type::Boolean, Value::Bool(_))
        | (Type::Number, Value::Number(_))
        | (Type::String | Type::IntOrString, Value::String(_)) => true,
        (Type::Bytes, Value::String(text)) => {
            let unbroken = text.replace(['\r', '\n'], "");
            BASE64.decode(unbroken).map(|bytes| *value = BASE64.encode(bytes).into()).is_ok()
        }
        (Type::Int32 | Type::Int64 | Type::IntOrString, Value::Number(number)) => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < i64::MAX as f64);
            let integer = number.as_i64().or(whole.map(|float| float as i64));
            let fits = |integer: &i64| !matches!(wanted, Type::Int32) || i32::try_from(*integer).is_ok();
            integer.filter(fits).map(|integer| *value = integer.into()).is_some()
        }
        (Type::Quantity | Type::ResourceQuantity, Value::String(_) | Value::Number(_)) => {
            let is_rounded = matches!(wanted, Type::ResourceQuantity);
            quantity::canonical(value, is_rounded).map(|text| *value = text.into()).is_some()
        }
        _ => false,
    }
}
