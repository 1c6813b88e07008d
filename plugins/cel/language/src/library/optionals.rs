//! The functions of optional values. `or`, `orValue`, `optMap` and `optFlatMap` are compiled, since they are lazy.

use super::Overload;
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, Map, Null, Optional, String, Uint};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "optional.none", [] => Optional(None)),
    overload!(function "optional.of", [value] => Value::optional(Some(value.clone()))),
    overload!(function "optional.ofNonZeroValue", [value] => Value::optional((!is_zero(value)).then(|| value.clone()))),
    overload!(function "optional.unwrap", [List(list)] => unwrap_all(list)?),
    overload!(method "unwrapOpt", [List(list)] => unwrap_all(list)?),
    overload!(method "hasValue", [Optional(content)] => content.is_some()),
    overload!(method "value", [Optional(content)] => {
        content.as_deref().cloned().ok_or_else(|| Error::new("optional.none() dereference"))?
    }),
    overload!(method "first", [List(list)] => Value::optional(list.first().cloned())),
    overload!(method "last", [List(list)] => Value::optional(list.last().cloned())),
];

fn is_zero(value: &Value) -> bool {
    match value {
        Null => true,
        Bool(flag) => !flag,
        Int(_) | Uint(_) | Double(_) => value.as_integer() == Some(0),
        String(text) => text.is_empty(),
        Bytes(bytes) => bytes.is_empty(),
        List(list) => list.is_empty(),
        Map(map) => map.entries().is_empty(),
        Duration(duration) => duration.is_zero(),
        _ => false,
    }
}

fn unwrap_all(list: &[Value]) -> Outcome {
    let content = |element: &Value| match element {
        Optional(content) => content.as_deref().cloned().map(Ok),
        _ => Some(Err(Error::no_such_overload())),
    };
    list.iter().filter_map(content).collect()
}
