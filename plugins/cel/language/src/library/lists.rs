//! Kubernetes' functions of lists, and the extensions for lists and sets.

use std::cmp::Ordering;

use super::Overload;
use super::operators::{signed, unsigned};
use crate::Value::{self, Double, Duration, Int, List, Uint};
use crate::{EXPRESSION_COST_LIMIT, Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(method "isSorted", Elements(0), [List(list)] => is_sorted(list)?),
    overload!(method "sum", Elements(0), [List(list)] => sum(list)?),
    overload!(method "min", Elements(0), [List(list)] => extreme(list, "min", Ordering::Less)?),
    overload!(method "max", Elements(0), [List(list)] => extreme(list, "max", Ordering::Greater)?),
    overload!(method "indexOf", Elements(0), [List(list), wanted] => {
        list.iter().position(|element| element == wanted).map_or(Int(-1), Value::from)
    }),
    overload!(method "lastIndexOf", Elements(0), [List(list), wanted] => {
        list.iter().rposition(|element| element == wanted).map_or(Int(-1), Value::from)
    }),
    overload!(method "slice", Elements(0), [List(list), Int(start), Int(end)] => slice(list, *start, *end)?),
    overload!(method "flatten", Elements(0), [List(list)] => flatten(list, 1)?),
    overload!(method "flatten", Elements(0), [List(list), Int(depth)] => flatten(list, *depth)?),
    overload!(method "reverse", Elements(0), [List(list)] => list.iter().rev().cloned().collect::<Value>()),
    overload!(method "distinct", Pairs, [List(list)] => distinct(list)),
    overload!(method "sort", Elements(0), [List(list)] => {
        sorted_by_keys(list.iter().map(|element| (element.clone(), element.clone())).collect())?
    }),
    overload!(function "lists.range", [Int(length)] => range(*length)?),
    overload!(function "sets.contains", Pairs, [List(list), List(part)] => contains_all(list, part)),
    overload!(function "sets.equivalent", Pairs, [List(left), List(right)] => {
        contains_all(left, right) && contains_all(right, left)
    }),
    overload!(function "sets.intersects", Pairs, [List(left), List(right)] => {
        left.iter().any(|element| right.contains(element))
    }),
];

fn contains_all(list: &[Value], part: &[Value]) -> bool {
    part.iter().all(|element| list.contains(element))
}

fn is_sorted(list: &[Value]) -> Outcome<bool> {
    list.windows(2).try_fold(true, |is_sorted, pair| Ok(is_sorted && pair[0].compare(&pair[1])?.is_le()))
}

fn sum(list: &[Value]) -> Outcome {
    let Some((first, rest)) = list.split_first() else { return Ok(Int(0)) };
    if !matches!(first, Int(_) | Uint(_) | Double(_) | Duration(_)) {
        return Err(Error::new("no such overload: sum(list)"));
    }
    rest.iter().try_fold(first.clone(), |total, element| match (total, element) {
        (Int(total), Int(number)) => signed(total.checked_add(*number)).map(Int),
        (Uint(total), Uint(number)) => unsigned(total.checked_add(*number)).map(Uint),
        (Double(total), Double(number)) => Ok(Double(total + number)),
        (Duration(total), Duration(duration)) => super::time::duration(total.checked_add(*duration)),
        _ => Err(Error::no_such_overload()),
    })
}

fn extreme(list: &[Value], name: &str, wanted: Ordering) -> Outcome {
    let (first, rest) = list.split_first().ok_or_else(|| Error::new(format!("{name} called on empty list")))?;
    rest.iter().try_fold(first, |best, next| Ok(if next.compare(best)? == wanted { next } else { best })).cloned()
}

fn slice(list: &[Value], start: i64, end: i64) -> Outcome<Vec<Value>> {
    let refuse = |why: &str| Error::new(format!("cannot slice({start}, {end}), {why}"));
    if start < 0 || end < 0 {
        return Err(refuse("negative indexes not supported"));
    }
    if start > end {
        return Err(refuse("start index must be less than or equal to end index"));
    }
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    let part = range.and_then(|(start, end)| list.get(start..end));
    part.map(<[Value]>::to_vec).ok_or_else(|| refuse(&format!("list is length {}", list.len())))
}

fn flatten(list: &[Value], depth: i64) -> Outcome<Vec<Value>> {
    if depth < 0 {
        return Err(Error::new("level must be non-negative"));
    }
    let mut flat = Vec::new();
    for element in list {
        match element {
            List(inner) if depth > 0 => flat.extend(flatten(inner, depth - 1)?),
            _ => flat.push(element.clone()),
        }
    }
    Ok(flat)
}

fn distinct(list: &[Value]) -> Value {
    list.iter()
        .enumerate()
        .filter(|(index, element)| !list[..*index].contains(element))
        .map(|(_, element)| element.clone())
        .collect()
}

fn range(length: i64) -> Outcome {
    if length > EXPRESSION_COST_LIMIT as i64 { Err(Error::CostLimit) } else { Ok((0..length).collect()) }
}

/// The values of pairs of a key and a value, in the order of the keys.
pub(crate) fn sorted_by_keys(mut pairs: Vec<(Value, Value)>) -> Outcome {
    for (key, _) in &pairs {
        if key.type_name() != pairs[0].0.type_name() {
            return Err(Error::new("list elements must have the same type"));
        }
        key.compare(key).map_err(|_| Error::new("list elements must be comparable"))?;
    }
    pairs.sort_by(|left, right| left.0.compare(&right.0).unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, value)| value).collect())
}
