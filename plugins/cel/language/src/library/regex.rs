//! Regular expressions in RE2's syntax.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use regex_lite::Regex;

use super::Overload;
use super::strings::limit;
use crate::Value::{self, Int, String as Text};
use crate::{Error, Outcome};

const MAX_CACHED_PATTERNS: usize = 256;

thread_local! {
    static COMPILED: RefCell<BTreeMap<Rc<str>, Rc<Regex>>> = RefCell::default();
}

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(method "matches", Regex, [Text(text), Text(pattern)] => compile_regex(pattern)?.is_match(text)),
    overload!(function "matches", Regex, [Text(text), Text(pattern)] => compile_regex(pattern)?.is_match(text)),
    overload!(method "find", Regex, [Text(text), Text(pattern)] => {
        compile_regex(pattern)?.find(text).map_or("", |found| found.as_str())
    }),
    overload!(method "findAll", Regex, [Text(text), Text(pattern)] => find_all(text, pattern, usize::MAX)?),
    overload!(method "findAll", Regex, [Text(text), Text(pattern), Int(most)] => find_all(text, pattern, limit(*most))?),
];

fn find_all(text: &str, pattern: &str, most: usize) -> Outcome<Value> {
    Ok(compile_regex(pattern)?.find_iter(text).take(most).map(|found| found.as_str()).collect())
}

pub(crate) fn compile_regex(pattern: &str) -> Outcome<Rc<Regex>> {
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(Rc::clone(regex));
        }
        let regex =
            Regex::new(&from_re2(pattern)?).map_err(|error| Error::new(format!("error parsing regexp: {error}")))?;
        if compiled.len() == MAX_CACHED_PATTERNS {
            compiled.clear();
        }
        Ok(Rc::clone(compiled.entry(pattern.into()).or_insert(Rc::new(regex))))
    })
}

/// Escapes what is plain text in RE2, and has a meaning or is an error in `regex_lite`.
fn from_re2(pattern: &str) -> Outcome<String> {
    let mut result = String::new();
    let mut rest = pattern;
    let mut is_in_class = false;
    while let Some(first) = rest.chars().next() {
        let second = rest[first.len_utf8()..].chars().next();
        let mut length = first.len_utf8();
        let mut replacement = None;
        match (first, second) {
            ('\\', Some('p' | 'P')) => {
                return Err(Error::Unsupported(
                    r"Unicode classes such as \pL are not supported in a pattern".to_owned(),
                ));
            }
            ('\\', Some('Q')) => {
                let (quoted, after) = rest[2..].split_once(r"\E").unwrap_or((&rest[2..], ""));
                length = rest.len() - after.len();
                replacement = Some(regex_lite::escape(quoted));
            }
            ('\\', Some(bracket @ ('<' | '>'))) => {
                length = 2;
                replacement = Some(bracket.to_string());
            }
            ('\\', Some('x')) if rest[2..].starts_with('{') => length = rest.find('}').map_or(2, |end| end + 1),
            ('\\', Some('d' | 'D' | 's' | 'S' | 'w' | 'W')) if is_in_class && rest[2..].starts_with('-') => {
                length = 3;
                replacement = Some(format!(r"{}\-", &rest[..2]));
            }
            ('\\', Some(escaped)) => length += escaped.len_utf8(),
            ('[', Some(':')) if is_in_class && rest.contains(":]") => length = rest.find(":]").map_or(1, |end| end + 2),
            ('[' | '&' | '~', _) if is_in_class => replacement = Some(format!(r"\{first}")),
            ('[', _) => {
                is_in_class = true;
                length = ["[^]", "[]"].into_iter().find(|start| rest.starts_with(start)).map_or(1, str::len);
            }
            (']', _) => is_in_class = false,
            ('{', _) if !is_repetition(rest) => replacement = Some(r"\{".to_owned()),
            _ => {}
        }
        result += replacement.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    Ok(result)
}

/// Whether `rest` starts with `{n}`, `{n,}` or `{n,m}`.
fn is_repetition(rest: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let Some((bounds, _)) = rest[1..].split_once('}') else { return false };
    let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
    !least.is_empty() && is_digits(least) && is_digits(most)
}
