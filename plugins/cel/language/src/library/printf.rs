//! The method `format` of strings, as in version 2 of the strings extension.

use super::Overload;
use super::conversions::{split_exponent, text_of};
use super::strings::go_quote;
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, Map, Null, Timestamp, Uint};
use crate::{Error, Outcome};

const DEFAULT_PRECISION: usize = 6;
const MAX_PRECISION: usize = 100;

pub(super) const OVERLOADS: &[Overload] =
    &[overload!(method "format", Scan, [Value::String(template), List(arguments)] => format(template, arguments)?)];

fn format(template: &str, arguments: &[Value]) -> Outcome<String> {
    let mut result = String::new();
    let mut rest = template;
    let mut used = 0;
    while let Some((before, clause)) = rest.split_once('%') {
        result += before;
        if let Some(after) = clause.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let argument = arguments.get(used).ok_or_else(|| Error::new(format!("index {used} out of range")))?;
        let verb_start = clause.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
        let precision = match &clause[..clause.len() - verb_start.len()] {
            "" => Some(DEFAULT_PRECISION),
            written => written.strip_prefix('.').and_then(|digits| digits.parse().ok()),
        };
        let precision = precision.filter(|precision| *precision <= MAX_PRECISION);
        let precision = precision.ok_or_else(|| Error::new("could not parse formatting clause: bad precision"))?;
        let mut characters = verb_start.chars();
        let verb = characters.next().ok_or_else(|| Error::new("unexpected end of string"))?;
        result += &format_one(verb, precision, argument)?;
        rest = characters.as_str();
        used += 1;
    }
    Ok(result + rest)
}

fn format_one(verb: char, precision: usize, argument: &Value) -> Outcome<String> {
    let signed = |digits: fn(u128) -> String| {
        let number = argument.as_integer().unwrap_or_default();
        format!("{}{}", if number < 0 { "-" } else { "" }, digits(number.unsigned_abs()))
    };
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let misuse =
        |rule: &str| Error::new(format!("error during formatting: {rule}, was given {}", argument.type_name()));
    Ok(match (verb, argument) {
        ('s', _) => plain(argument)?,
        ('d', Int(_) | Uint(_)) => text_of(argument)?,
        ('d', _) => return Err(misuse("decimal clause can only be used on integers")),
        ('f', Double(number)) => with_thousands(&format!("{number:.precision$}")),
        ('f', _) => return Err(misuse("fixed-point clause can only be used on doubles")),
        ('e', Double(number)) => scientific(*number),
        ('e', _) => return Err(misuse("scientific clause can only be used on doubles")),
        ('b', Bool(flag)) => u8::from(*flag).to_string(),
        ('b', Int(_) | Uint(_)) => signed(|number| format!("{number:b}")),
        ('b', _) => return Err(misuse("only integers and bools can be formatted as binary")),
        ('o', Int(_) | Uint(_)) => signed(|number| format!("{number:o}")),
        ('o', _) => return Err(misuse("octal clause can only be used on integers")),
        ('x', Int(_) | Uint(_)) => signed(|number| format!("{number:x}")),
        ('x', Value::String(text)) => hex(text.as_bytes()),
        ('x', Bytes(bytes)) => hex(bytes),
        ('x', _) => return Err(misuse("only integers, byte buffers, and strings can be formatted as hex")),
        ('X', _) => format_one('x', precision, argument)?.to_ascii_uppercase(),
        _ => {
            return Err(Error::new(format!(
                "could not parse formatting clause: unrecognized formatting clause \"{verb}\""
            )));
        }
    })
}

/// What `%s` gives.
fn plain(value: &Value) -> Outcome<String> {
    Ok(match value {
        Null => "null".to_owned(),
        List(list) => format!("[{}]", list.iter().map(literal).collect::<Outcome<Vec<_>>>()?.join(", ")),
        Map(map) => {
            let entries = map.entries().iter().map(|(key, value)| Ok((literal(key)?, literal(value)?)));
            let mut entries = entries.collect::<Outcome<Vec<_>>>()?;
            entries.sort();
            format!("{{{}}}", Vec::from_iter(entries.iter().map(|(key, value)| format!("{key}:{value}"))).join(", "))
        }
        other => text_of(other)?,
    })
}

/// What `%s` gives for a value inside a list or a map.
fn literal(value: &Value) -> Outcome<String> {
    Ok(match value {
        Value::String(text) => go_quote(text),
        Bytes(_) => format!("b{}", go_quote(&text_of(value)?)),
        Double(number) => format!("{number:.DEFAULT_PRECISION$}"),
        Timestamp(_) => format!("timestamp({})", go_quote(&text_of(value)?)),
        Duration(_) => format!("duration({})", go_quote(&text_of(value)?)),
        other => plain(other)?,
    })
}

/// The API server formats numbers for the locale `en_US`.
fn with_thousands(number: &str) -> String {
    let mut result = number.to_owned();
    let first_digit = usize::from(number.starts_with('-'));
    let mut group = number.find('.').unwrap_or(number.len());
    while group > first_digit + 3 {
        group -= 3;
        result.insert(group, ',');
    }
    result
}

/// The API server ignores the precision of `%e`, and writes the exponent in superscript.
fn scientific(number: f64) -> String {
    let text = format!("{number:.DEFAULT_PRECISION$e}");
    let (digits, exponent) = split_exponent(&text);
    let superscript = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
    let power: String = format!("{:02}", exponent.abs()).chars().filter_map(superscript).collect();
    format!("{digits}×10{}{power}", if exponent < 0 { "⁻" } else { "" })
}
