//! Rewrites a JSON document as kubectl sends it: `8080.0` as `8080`, and half of a surrogate pair as U+FFFD.

use std::borrow::Cow;

use crate::yaml::kubectl::{Fault, float_to_json};

/// Every integer of this many characters fits in 64 bits.
const SHORT_INTEGER: usize = 18;
/// The length of `\uD800`.
const ESCAPE_LENGTH: usize = 6;

/// `json` must be well-formed. It is copied only if it changes.
pub fn normalize(json: &str) -> Result<Cow<'_, str>, Fault> {
    let bytes = json.as_bytes();
    let mut rewritten = Rewritten { original: json, out: String::new(), copied: 0 };
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        at = match byte {
            b'"' => rewritten.string(at),
            b'-' | b'0'..=b'9' => rewritten.number(at)?,
            _ => at + 1,
        };
    }
    Ok(if rewritten.copied == 0 { json.into() } else { (rewritten.out + &json[rewritten.copied..]).into() })
}

struct Rewritten<'a> {
    original: &'a str,
    out: String,
    /// How much of the original `out` stands for.
    copied: usize,
}

impl Rewritten<'_> {
    fn replace(&mut self, start: usize, end: usize, text: &str) {
        self.out.extend([&self.original[self.copied..start], text]);
        self.copied = end;
    }

    /// Returns the end of the number at `start`.
    fn number(&mut self, start: usize) -> Result<usize, Fault> {
        let rest = &self.original[start..];
        let length = rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
        let number = &rest[..length.count()];
        let end = start + number.len();
        let is_short_natural = number.len() <= SHORT_INTEGER && number.bytes().all(|byte| byte.is_ascii_digit());
        if is_short_natural || number != "-0" && number.parse::<i64>().is_ok() {
            return Ok(end);
        }
        match number.parse().ok().and_then(float_to_json) {
            Some(sent) if sent == number => {}
            Some(sent) => self.replace(start, end, &sent),
            None => return Err(Fault { offset: start, problem: "this number is out of range" }),
        }
        Ok(end)
    }

    /// Returns the end of the string at `start`.
    fn string(&mut self, start: usize) -> usize {
        let bytes = self.original.as_bytes();
        let mut at = start + 1;
        while let Some(distance) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
            at += distance;
            if bytes[at] == b'"' {
                break;
            }
            at += match (self.code_unit(at), self.code_unit(at + ESCAPE_LENGTH)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 2 * ESCAPE_LENGTH,
                (Some(0xd800..0xe000), _) => {
                    self.replace(at, at + ESCAPE_LENGTH, "\u{fffd}");
                    ESCAPE_LENGTH
                }
                _ => 2,
            };
        }
        at + 1
    }

    fn code_unit(&self, at: usize) -> Option<u16> {
        u16::from_str_radix(self.original.get(at..at + ESCAPE_LENGTH)?.strip_prefix("\\u")?, 16).ok()
    }
}
