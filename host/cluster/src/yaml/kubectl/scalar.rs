//! What a scalar means to kubectl, as a value and as a key.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

/// What a tag says about a scalar. A tag on a map or a list has no effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Merge,
    /// `!` alone.
    NonSpecific,
    /// `!!str`, and every unknown tag.
    Text,
}

impl Tag {
    /// The tag `!!name`.
    pub fn standard(name: &str) -> Self {
        match name {
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "timestamp" => Self::Timestamp,
            "binary" => Self::Binary,
            "merge" => Self::Merge,
            _ => Self::Text,
        }
    }
}

#[derive(Clone)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer that needs all 64 bits. kubectl sends it as a float, and refuses it as a key.
    Unsigned(u64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// An unquoted scalar with no tag.
    pub fn plain(text: Cow<'a, str>) -> Self {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            other if matches!(other.as_bytes()[0], b'0'..=b'9' | b'+' | b'-' | b'.') => {
                number(other).unwrap_or(Self::Text(text))
            }
            _ => Self::Text(text),
        }
    }

    /// A scalar with a tag, or `None` if the text does not fit the tag.
    pub fn tagged(tag: Tag, text: Cow<'a, str>) -> Option<Self> {
        match tag {
            Tag::Text | Tag::NonSpecific | Tag::Merge => Some(Self::Text(text)),
            Tag::Timestamp => is_timestamp(&text).then_some(Self::Text(text)),
            Tag::Binary => decode_binary(&text).map(|text| Self::Text(text.into())),
            _ => match (tag, Self::plain(text)) {
                (Tag::Float, Self::Int(int)) => Some(Self::Float(int as f64)),
                (Tag::Null, scalar @ Self::Null)
                | (Tag::Bool, scalar @ Self::Bool(_))
                | (Tag::Int, scalar @ (Self::Int(_) | Self::Unsigned(_)))
                | (Tag::Float, scalar @ Self::Float(_)) => Some(scalar),
                _ => None,
            },
        }
    }

    /// The text of this scalar as a key, or `None` if it cannot be one.
    pub fn into_key(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Null | Self::Unsigned(_) => None,
            Self::Bool(bool) => Some(bool.to_string().into()),
            Self::Int(int) => Some(int.to_string().into()),
            Self::Float(float) => Some(float_key(float as f32).into()),
            Self::Text(text) => Some(text),
        }
    }
}

/// The JSON that the server gets for a float, in which a whole number has no fraction. `None` if it is not finite.
pub fn float_to_json(float: f64) -> Option<String> {
    match float.to_string().parse::<i64>() {
        Ok(int) => Some(int.to_string()),
        Err(_) => serde_json::Number::from_f64(float).map(|number| number.to_string()),
    }
}

/// A float key has single precision, and the form of Go's `%g`.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan");
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}

/// A number that is out of range, such as the commit hash `41e90372`, is text.
fn number(text: &str) -> Option<Scalar<'static>> {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Scalar::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Scalar::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Scalar::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    // An underscore may stand anywhere, but in a number that starts with a point only between digits.
    let is_between_digits = |(at, _): (usize, &str)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit()) && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    if text.starts_with('.') && !text.match_indices('_').all(is_between_digits) {
        return None;
    }
    let text = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
    integer(&text).or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    // Only a binary number may have its sign after the prefix.
    if let Some(int) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(Scalar::Int(int));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match i64::try_from(sign * i128::from(magnitude)) {
        Ok(int) => Some(Scalar::Int(int)),
        Err(_) => (text == unsigned).then_some(Scalar::Unsigned(magnitude)),
    }
}

/// Each byte that is not UTF-8 becomes U+FFFD.
fn decode_binary(text: &str) -> Option<String> {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(text.replace(['\r', '\n'], "")).ok()?;
    let mut decoded = String::new();
    for chunk in bytes.utf8_chunks() {
        decoded += chunk.valid();
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Some(decoded)
}

/// Whether the text is a date, alone or with `T` and a time and a zone, or with a space and a time.
fn is_timestamp(text: &str) -> bool {
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let is_time_valid = match time.strip_prefix(['T', 't']) {
        Some(zoned) => zoned.find(['Z', '+', '-']).is_some_and(|at| is_time(&zoned[..at]) && is_zone(&zoned[at..])),
        None => time.is_empty() || is_time(time.trim_start_matches(' ')),
    };
    is_time_valid && is_date(date)
}

fn is_date(text: &str) -> bool {
    let Some((year, rest)) = text.split_once('-').filter(|(year, _)| year.len() == 4 && is_digits(year)) else {
        return false;
    };
    let Some([month, day]) = fields(rest, '-') else { return false };
    humantime::parse_rfc3339(&format!("{}-{month:02}-{day:02}T00:00:00Z", same_calendar_year(year))).is_ok()
}

/// A year after 1970 with the same leap day. The calendar repeats every 400 years.
fn same_calendar_year(year: &str) -> u32 {
    2000 + year.parse().unwrap_or(0) % 400
}

fn is_time(text: &str) -> bool {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    is_digits(fraction) && matches!(fields(whole, ':'), Some([0..24, 0..60, 0..60]))
}

fn is_zone(text: &str) -> bool {
    text == "Z"
        || text.len() == 6 && !text.starts_with('Z') && matches!(fields(&text[1..], ':'), Some([0..=24, 0..=60]))
}

/// Exactly `N` numbers of one or two digits.
fn fields<const N: usize>(text: &str, separator: char) -> Option<[u8; N]> {
    let field = |digits: &str| digits.parse().ok().filter(|_| digits.len() <= 2 && is_digits(digits));
    text.split(separator).map(field).collect::<Option<Vec<u8>>>()?.try_into().ok()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
