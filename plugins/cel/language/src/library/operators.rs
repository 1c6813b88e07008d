//! The operators, and `size`. Arithmetic takes two numbers of one type, and comparisons any two.

use std::cmp::Ordering;

use super::Overload;
use crate::Value::{self, Bool, Bytes, Double, Int, List, Map, String, Uint};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "_==_", Compare, [left, right] => left == right),
    overload!(function "_!=_", Compare, [left, right] => left != right),
    overload!(function "_<_", Compare, [left, right] => compare("_<_", left, right)?.is_lt()),
    overload!(function "_<=_", Compare, [left, right] => compare("_<=_", left, right)?.is_le()),
    overload!(function "_>_", Compare, [left, right] => compare("_>_", left, right)?.is_gt()),
    overload!(function "_>=_", Compare, [left, right] => compare("_>=_", left, right)?.is_ge()),
    overload!(function "@in", Elements(1), [element, List(list)] => list.contains(element)),
    overload!(function "@in", [key, Map(map)] => map.get(key).is_some()),
    overload!(function "!_", [Bool(flag)] => !flag),
    overload!(function "-_", [Int(number)] => signed(number.checked_neg())?),
    overload!(function "-_", [Double(number)] => -number),
    overload!(function "_+_", [Int(left), Int(right)] => signed(left.checked_add(*right))?),
    overload!(function "_+_", [Uint(left), Uint(right)] => unsigned(left.checked_add(*right))?),
    overload!(function "_+_", [Double(left), Double(right)] => left + right),
    overload!(function "_+_", Concatenate, [String(left), String(right)] => [&**left, right].concat()),
    overload!(function "_+_", Concatenate, [Bytes(left), Bytes(right)] => Bytes([&**left, right].concat().into())),
    overload!(function "_+_", Concatenate, [List(left), List(right)] => [&**left, right].concat()),
    overload!(function "_-_", [Int(left), Int(right)] => signed(left.checked_sub(*right))?),
    overload!(function "_-_", [Uint(left), Uint(right)] => unsigned(left.checked_sub(*right))?),
    overload!(function "_-_", [Double(left), Double(right)] => left - right),
    overload!(function "_*_", [Int(left), Int(right)] => signed(left.checked_mul(*right))?),
    overload!(function "_*_", [Uint(left), Uint(right)] => unsigned(left.checked_mul(*right))?),
    overload!(function "_*_", [Double(left), Double(right)] => left * right),
    overload!(function "_/_", [Int(left), Int(right)] => signed(left.checked_div(nonzero(*right, "division")?))?),
    overload!(function "_/_", [Uint(left), Uint(right)] => left / nonzero(*right, "division")?),
    overload!(function "_/_", [Double(left), Double(right)] => left / right),
    overload!(function "_%_", [Int(left), Int(right)] => signed(left.checked_rem(nonzero(*right, "modulus")?))?),
    overload!(function "_%_", [Uint(left), Uint(right)] => left % nonzero(*right, "modulus")?),
    overload!(function "size", [value] => size(value)?),
    overload!(method "size", [value] => size(value)?),
];

/// The error of an operator for operands that it does not take. It is named if it never takes such a first operand.
pub(super) fn mismatch(operator: &str, first: &Value) -> Error {
    let is_known = match first {
        String(_) | Value::Duration(_) | Value::Timestamp(_) => true,
        Int(_) | Uint(_) => operator != "size",
        Double(_) => !["size", "_%_"].contains(&operator),
        Bool(_) => operator == "-_" || operator.contains(['<', '>']),
        Bytes(_) => operator.contains(['<', '>', '+']),
        List(_) => operator == "_+_",
        _ => false,
    };
    if is_known { Error::no_such_overload() } else { Error::new(format!("no such overload: {operator}")) }
}

fn compare(operator: &str, left: &Value, right: &Value) -> Outcome<Ordering> {
    left.compare(right)
        .map_err(|error| if error == Error::no_such_overload() { mismatch(operator, left) } else { error })
}

pub(super) fn signed(result: Option<i64>) -> Outcome<i64> {
    result.ok_or_else(|| Error::new("integer overflow"))
}

pub(super) fn unsigned(result: Option<u64>) -> Outcome<u64> {
    result.ok_or_else(|| Error::new("unsigned integer overflow"))
}

fn nonzero<T: Default + PartialEq>(divisor: T, operation: &str) -> Outcome<T> {
    if divisor == T::default() { Err(Error::new(format!("{operation} by zero"))) } else { Ok(divisor) }
}

fn size(value: &Value) -> Outcome<usize> {
    match value {
        String(text) => Ok(text.chars().count()),
        Bytes(bytes) => Ok(bytes.len()),
        List(list) => Ok(list.len()),
        Map(map) => Ok(map.len()),
        _ => Err(mismatch("size", value)),
    }
}
