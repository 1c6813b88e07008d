//! The standard functions of strings, and version 2 of the strings extension. Positions count characters.

use super::Overload;
use super::conversions::key_text;
use crate::Value::{self, Int, List, String as Text};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(method "contains", Search, [Text(text), Text(part)] => text.contains(&**part)),
    overload!(method "startsWith", Compare, [Text(text), Text(start)] => text.starts_with(&**start)),
    overload!(method "endsWith", Compare, [Text(text), Text(end)] => text.ends_with(&**end)),
    overload!(method "lowerAscii", Scan, [Text(text)] => text.to_ascii_lowercase()),
    overload!(method "upperAscii", Scan, [Text(text)] => text.to_ascii_uppercase()),
    overload!(method "trim", Scan, [Text(text)] => text.trim()),
    overload!(method "charAt", [Text(text), Int(index)] => {
        text[offset(text, *index)?..].chars().take(1).collect::<String>()
    }),
    overload!(method "substring", Scan, [Text(text), Int(start)] => &text[offset(text, *start)?..]),
    overload!(method "substring", Scan, [Text(text), Int(start), Int(end)] => substring(text, *start, *end)?),
    overload!(method "indexOf", Scan, [Text(text), Text(part)] => position(text, text.find(&**part))),
    overload!(method "indexOf", Scan, [Text(text), Text(part), Int(from)] => search(text, part, *from, |start| {
        text[start..].find(&**part).map(|found| start + found)
    })?),
    overload!(method "lastIndexOf", Scan, [Text(text), Text(part)] => position(text, text.rfind(&**part))),
    overload!(method "lastIndexOf", Scan, [Text(text), Text(part), Int(from)] => search(text, part, *from, |start| {
        text[..text.floor_char_boundary(start + part.len())].rfind(&**part)
    })?),
    overload!(method "replace", Scan, [Text(text), Text(old), Text(new)] => text.replace(&**old, new)),
    overload!(method "replace", Scan, [Text(text), Text(old), Text(new), Int(most)] => {
        text.replacen(&**old, new, limit(*most))
    }),
    overload!(method "split", Scan, [Text(text), Text(separator)] => split(text, separator, usize::MAX)),
    overload!(method "split", Scan, [Text(text), Text(separator), Int(most)] => split(text, separator, limit(*most))),
    overload!(method "join", Elements(0), [List(list)] => join(list, None)?),
    overload!(method "join", Elements(0), [List(list), Text(separator)] => join(list, Some(separator))?),
    overload!(function "strings.quote", Scan, [Text(text)] => quote(text)),
];

/// A negative limit is none.
pub(super) fn limit(most: i64) -> usize {
    usize::try_from(most).unwrap_or(usize::MAX)
}

fn out_of_range(index: i64) -> Error {
    Error::new(format!("index out of range: {index}"))
}

/// The byte offset of a character, or of the text's end.
fn offset(text: &str, index: i64) -> Outcome<usize> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    usize::try_from(index).ok().and_then(|index| offsets.nth(index)).ok_or_else(|| out_of_range(index))
}

fn position(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Int(-1), |offset| text[..offset].chars().count().into())
}

fn substring(text: &str, start: i64, end: i64) -> Outcome<&str> {
    if start > end {
        return Err(Error::new(format!("invalid substring range. start: {start}, end: {end}")));
    }
    Ok(&text[offset(text, start)?..offset(text, end)?])
}

/// Runs `find` with the byte offset of the character `from`.
fn search(text: &str, part: &str, from: i64, find: impl FnOnce(usize) -> Option<usize>) -> Outcome {
    match from {
        _ if part.is_empty() => Ok(Int(from)),
        ..0 => Err(out_of_range(from)),
        _ => Ok(position(text, offset(text, from).ok().filter(|start| *start < text.len()).and_then(find))),
    }
}

fn split(text: &str, separator: &str, most: usize) -> Value {
    if !separator.is_empty() {
        return text.splitn(most, separator).collect();
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).take(most).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| &text[*start..end]).collect()
}

fn join(list: &[Value], separator: Option<&str>) -> Outcome<String> {
    if list.first().is_some_and(|first| !matches!(first, Text(_))) {
        return Err(Error::new(format!("no such overload: join(list{})", separator.map_or("", |_| ", string"))));
    }
    let parts = list.iter().map(|element| match element {
        Text(text) => Ok(&**text),
        other => Err(Error::new(format!("join: invalid input: {}", key_text(other)))),
    });
    Ok(parts.collect::<Outcome<Vec<_>>>()?.join(separator.unwrap_or_default()))
}

/// Go's `%q`, which also escapes what cannot be seen.
pub(super) fn go_quote(text: &str) -> String {
    let escape = |character: char| match character {
        ' ' => character.to_string(),
        _ if character.is_ascii_control() => format!("\\x{:02x}", u32::from(character)),
        _ if character.is_control() || character.is_whitespace() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    quote(text).chars().map(escape).collect()
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(character) {
            Some(index) => quoted.extend(["\\", &"abfnrtv\\\""[index..=index]]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
