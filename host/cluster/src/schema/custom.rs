//! Reads the structural schema of a CustomResourceDefinition.

use serde_json::Value;

use super::built_in;
use super::types::{Field, Null, Struct, Type};

pub fn root(schema: &Value) -> Struct {
    as_resource(structure(schema, preserves_unknown_fields(schema)))
}

fn preserves_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

/// `is_preserved` says that the list around this value preserves unknown fields.
fn field(schema: &Value, is_preserved: bool) -> Field {
    let null = if schema["nullable"] == true { Null::Kept } else { Null::Absent };
    let default = schema.get("default").filter(|default| !default.is_null()).cloned().map(Into::into);
    Field { default, ..Field::new(type_of(schema, is_preserved || preserves_unknown_fields(schema)), null) }
}

fn type_of(schema: &Value, is_preserved: bool) -> Type {
    match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => Type::IntOrString,
        Some("boolean") => Type::Boolean,
        Some("integer") => Type::Int64,
        Some("number") => Type::Number,
        Some("string") => Type::String,
        Some("array") => Type::List(Box::new(field(&schema["items"], is_preserved))),
        Some("object") if schema["x-kubernetes-embedded-resource"] == true => {
            Type::Struct(Box::new(as_resource(structure(schema, is_preserved))))
        }
        Some("object") => Type::Struct(Box::new(structure(schema, is_preserved))),
        _ => Type::Any,
    }
}

fn structure(schema: &Value, is_preserved: bool) -> Struct {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let fields = properties.map(|(name, schema)| (name.clone(), field(schema, false))).collect();
    let others = match &schema["additionalProperties"] {
        additional @ Value::Object(_) => Some(field(additional, false)),
        additional => (is_preserved || *additional == true).then(|| Field::new(Type::Any, Null::Kept)),
    };
    Struct { others, ..Struct::with_fields(fields) }
}

/// Adds the fields that every resource has, whatever its schema says.
fn as_resource(mut resource: Struct) -> Struct {
    for name in ["apiVersion", "kind"] {
        resource.fields.entry(name.to_owned()).or_insert_with(|| Field::new(Type::String, Null::Absent));
    }
    resource.fields.insert("metadata".to_owned(), Field::new(built_in::object_metadata(), Null::Absent));
    resource
}
