//! The functions that are named after a type.

use std::str::FromStr;

use super::Overload;
use super::operators::{signed, unsigned};
use crate::Value::{self, Bool, Bytes, Cidr, Double, Duration, Int, Ip, Timestamp, Type, Uint};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "dyn", [value] => value.clone()),
    overload!(function "type", [value] => Type(value.type_name())),
    overload!(function "bool", [Bool(flag)] => *flag),
    overload!(function "bool", [Value::String(text)] => parse_bool(text)?),
    overload!(function "bytes", [bytes @ Bytes(_)] => bytes.clone()),
    overload!(function "bytes", Scan, [Value::String(text)] => Bytes(text.as_bytes().into())),
    overload!(function "int", [Int(number)] => *number),
    overload!(function "int", [Uint(number)] => signed((*number).try_into().ok())?),
    overload!(function "int", [Double(number)] => signed((number.abs() < i64::MAX as f64).then_some(*number as i64))?),
    overload!(function "int", [Value::String(text)] => parse::<i64>(text, "int")?),
    overload!(function "int", [Timestamp(time)] => time.instant.as_second()),
    overload!(function "int", [Duration(duration)] => signed(duration.as_nanos().try_into().ok())?),
    overload!(function "uint", [Uint(number)] => *number),
    overload!(function "uint", [Int(number)] => unsigned((*number).try_into().ok())?),
    overload!(function "uint", [Double(number)] => {
        unsigned((0.0..u64::MAX as f64).contains(number).then_some(*number as u64))?
    }),
    overload!(function "uint", [Value::String(text)] => parse::<u64>(text, "uint")?),
    overload!(function "double", [Double(number)] => *number),
    overload!(function "double", [Int(number)] => *number as f64),
    overload!(function "double", [Uint(number)] => *number as f64),
    overload!(function "double", [Value::String(text)] => parse::<f64>(text, "double")?),
    overload!(function "string", [text @ Value::String(_)] => text.clone()),
    overload!(function "string", Scan, [
        value @ (Bool(_) | Int(_) | Uint(_) | Double(_) | Bytes(_) | Duration(_) | Timestamp(_) | Ip(_) | Cidr(_))
    ] => text_of(value)?),
];

pub(super) fn conversion_error(target: &str) -> Error {
    Error::new(format!("type conversion error from 'string' to '{target}'"))
}

fn parse<T: FromStr>(text: &str, target: &str) -> Outcome<T> {
    text.parse().map_err(|_| conversion_error(target))
}

fn parse_bool(text: &str) -> Outcome<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(conversion_error("bool")),
    }
}

/// The result of `string(value)`.
pub(super) fn text_of(value: &Value) -> Outcome<String> {
    Ok(match value {
        Value::String(text) => text.to_string(),
        Bool(flag) => flag.to_string(),
        Int(number) => number.to_string(),
        Uint(number) => number.to_string(),
        Double(number) => double_text(*number),
        Bytes(bytes) => String::from_utf8(bytes.to_vec())
            .map_err(|_| Error::new("invalid UTF-8 in bytes, cannot convert to string"))?,
        Duration(duration) => format!("{}s", duration.as_secs_f64()),
        Timestamp(time) => time.to_string(),
        Ip(address) => address.to_string(),
        Cidr(network) => network.to_string(),
        Type(name) => (*name).to_owned(),
        _ => return Err(Error::no_such_overload()),
    })
}

/// A key or an index, for an error.
pub(crate) fn key_text(key: &Value) -> String {
    text_of(key).unwrap_or_else(|_| key.type_name().to_owned())
}

/// The digits and the exponent of a number that Rust has formatted with `e`.
pub(super) fn split_exponent(scientific: &str) -> (&str, i32) {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, ""));
    (digits, exponent.parse().unwrap_or_default())
}

/// Go's `%g`.
fn double_text(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    match split_exponent(&format!("{number:e}")) {
        (_, -4..6) => number.to_string(),
        (digits, exponent) => format!("{digits}e{exponent:+03}"),
    }
}
