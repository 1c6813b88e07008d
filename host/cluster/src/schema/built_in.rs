//! Reads the table of built-in types. A type is parsed when an object first uses it.
//!
//! The table has two sorted parts, with an empty line between them. The first has `API_VERSION/KIND TYPE` for each
//! kind. The second has `TYPE FIELD…` for each struct, where a field is `NAME:TYPE`, then `?` if its zero value is
//! dropped, then `=JSON` if it has a default. `[]TYPE` is a list, and `{}TYPE` is a map.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use super::defaults;
use super::types::{Field, Fields, Null, Struct, Type};
use crate::Kind;

struct Table {
    kinds: BTreeMap<&'static str, &'static str>,
    structs: Vec<Entry>,
}

struct Entry {
    name: &'static str,
    fields: &'static str,
    parsed: OnceLock<Struct>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut lines = include_str!("built_in.txt").lines().skip(1).map(|line| line.split_once(' '));
    let kinds = lines.by_ref().map_while(|line| line).collect();
    let structs = lines.flatten().map(|(name, fields)| Entry { name, fields, parsed: OnceLock::new() }).collect();
    Table { kinds, structs }
});

pub fn of_kind(kind: &Kind) -> Option<&'static Struct> {
    let name = TABLE.kinds.get(format!("{}/{}", kind.api_version(), kind.name()).as_str())?;
    index_of(name).map(get)
}

/// The struct of a [`Type::BuiltIn`].
pub fn get(index: usize) -> &'static Struct {
    let entry = &TABLE.structs[index];
    entry.parsed.get_or_init(|| parse_struct(entry))
}

pub fn object_metadata() -> Type {
    parse_type("meta.v1.ObjectMeta")
}

fn index_of(name: &str) -> Option<usize> {
    TABLE.structs.binary_search_by_key(&name, |entry| entry.name).ok()
}

fn parse_struct(entry: &Entry) -> Struct {
    let mut fields: BTreeMap<_, _> = entry.fields.split(' ').filter_map(parse_field).collect();
    let constants: Fields = serde_json::from_str(defaults::constants(entry.name)).unwrap_or_default();
    for (name, value) in constants {
        if let Some(field) = fields.get_mut(&name) {
            // Where OpenAPI gives a zero as the default, the server cannot tell that zero from no value.
            field.drops_zero |= field.default.is_some();
            field.default = Some(value.into());
        }
    }
    Struct { defaulter: defaults::defaulter(entry.name), ..Struct::with_fields(fields) }
}

fn parse_field(text: &str) -> Option<(String, Field)> {
    let (name, rest) = text.split_once(':')?;
    let (notation, default) = rest.split_once('=').unwrap_or((rest, ""));
    let field = Field {
        value_type: parse_type(notation.trim_end_matches('?')),
        default: serde_json::from_str::<serde_json::Value>(default).ok().map(Into::into),
        drops_zero: notation.ends_with('?'),
        null: Null::Absent,
    };
    Some((name.to_owned(), field))
}

fn parse_type(notation: &str) -> Type {
    let map_of = |value_type| {
        Type::Struct(Box::new(Struct { others: Some(Field::new(value_type, Null::Zero)), ..Struct::default() }))
    };
    match notation {
        "bool" => Type::Boolean,
        "int32" => Type::Int32,
        "int64" => Type::Int64,
        "number" => Type::Number,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "int-or-string" => Type::IntOrString,
        "quantity" => Type::Quantity,
        "{}quantity" => map_of(Type::ResourceQuantity),
        _ => match notation.split_at_checked(2) {
            Some(("[]", element)) => Type::List(Box::new(Field::new(parse_type(element), Null::Zero))),
            Some(("{}", value)) => map_of(parse_type(value)),
            _ => index_of(notation).map_or(Type::Any, Type::BuiltIn),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Resource;

    #[test]
    fn every_built_in_kind_has_a_schema() {
        let missing: Vec<_> = Resource::all_built_in().filter(|resource| of_kind(&resource.kind).is_none()).collect();
        assert_eq!(missing, []);
    }

    #[test]
    fn every_type_in_the_table_is_defined() {
        for field in TABLE.structs.iter().flat_map(|entry| entry.fields.split(' ')) {
            let notation = field.split([':', '?', '=']).nth(1).unwrap().trim_start_matches(['[', ']', '{', '}']);
            assert_eq!(matches!(parse_type(notation), Type::Any), notation == "any", "{field}");
        }
    }

    #[test]
    fn every_default_that_is_written_by_hand_names_a_field() {
        for (name, constants) in defaults::CONSTANTS {
            let parsed = get(index_of(name).expect(name));
            for field in serde_json::from_str::<Fields>(constants).expect(name).keys() {
                assert!(parsed.defaulted.contains(field), "{name} {field}");
            }
        }
        for (name, _) in defaults::DEFAULTERS {
            assert!(index_of(name).is_some(), "{name}");
        }
    }
}
