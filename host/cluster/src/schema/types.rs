//! The types of which built-in and custom schemas are made.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;
/// Sets the defaults that depend on other fields. It runs once the fields have their own defaults.
pub type Defaulter = fn(&mut Fields);

pub enum Type {
    Any,
    Boolean,
    Int32,
    Int64,
    Number,
    String,
    /// A string in base64.
    Bytes,
    IntOrString,
    Quantity,
    /// A quantity in a list of resources, which is rounded up to thousandths.
    ResourceQuantity,
    List(Box<Field>),
    Struct(Box<Struct>),
    /// The struct at this index of the built-in table.
    BuiltIn(usize),
}

/// A struct, or a map if it has only `others`.
#[derive(Default)]
pub struct Struct {
    pub fields: BTreeMap<String, Field>,
    /// The names of the fields that have a default.
    pub defaulted: Vec<String>,
    /// The field of any other name. Without it, any other name is unknown.
    pub others: Option<Field>,
    pub defaulter: Option<Defaulter>,
}

/// A field of a struct, a value of a map, or an element of a list.
pub struct Field {
    pub value_type: Type,
    pub default: Option<DefaultValue>,
    /// Whether `""`, `0`, `false`, `[]` or `{}` is the same as no value.
    pub drops_zero: bool,
    pub null: Null,
}

pub struct DefaultValue {
    pub value: Value,
    /// The length of the value's JSON.
    pub bytes: usize,
}

/// What a null means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Null {
    /// The null is a value.
    Kept,
    /// There is no value.
    Absent,
    /// The zero value of the type, as Go decodes it.
    Zero,
}

impl Struct {
    pub fn with_fields(fields: BTreeMap<String, Field>) -> Self {
        let defaulted = fields.iter().filter(|(_, field)| field.default.is_some()).map(|(name, _)| name.clone());
        Self { defaulted: defaulted.collect(), fields, ..Self::default() }
    }
}

impl Field {
    pub fn new(value_type: Type, null: Null) -> Self {
        Self { value_type, default: None, drops_zero: false, null }
    }
}

impl From<Value> for DefaultValue {
    fn from(value: Value) -> Self {
        Self { bytes: value.to_string().len(), value }
    }
}

impl Type {
    /// The type as a person would name it.
    pub fn description(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Boolean => "true or false",
            Self::Int32 => "a 32-bit integer",
            Self::Int64 => "an integer",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Bytes => "a string in base64",
            Self::IntOrString => "an integer or a string",
            Self::Quantity | Self::ResourceQuantity => "a quantity, such as 250m or 1.5Gi",
            Self::List(_) => "a list",
            Self::Struct(_) | Self::BuiltIn(_) => "a map",
        }
    }

    pub fn zero(&self) -> Value {
        match self {
            Self::Any => Value::Null,
            Self::Boolean => false.into(),
            Self::Int32 | Self::Int64 | Self::Number | Self::IntOrString => 0.into(),
            Self::String | Self::Bytes => "".into(),
            Self::Quantity | Self::ResourceQuantity => "0".into(),
            Self::List(_) => Value::Array(Vec::new()),
            Self::Struct(_) | Self::BuiltIn(_) => Value::Object(Fields::new()),
        }
    }

    /// Whether `value` is this type's zero value. A zero of another type is not.
    pub fn is_zero(&self, value: &Value) -> bool {
        *value == self.zero()
    }
}
