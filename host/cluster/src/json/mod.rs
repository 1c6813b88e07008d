//! A cursor that finds where JSON values begin and end, and builds nothing.
//!
//! The scanner follows strings and brackets only. It has no recursion, so no limit on depth. It does not check the
//! spelling of numbers or literals: the code that decodes a value does that.

mod skip;

use std::borrow::Cow;

/// The text ended early, or its punctuation is not JSON's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed JSON at byte {0}")]
pub struct Malformed(usize);

impl Malformed {
    /// The same error in a text that has `bytes` more before it.
    pub(crate) fn after(self, bytes: usize) -> Self {
        Self(bytes + self.0)
    }
}

pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

/// The name of an object's member.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    /// The name as written, with its quotes.
    pub quoted: &'a str,
}

impl<'a> Key<'a> {
    pub fn text(self) -> Cow<'a, str> {
        unquote(self.quoted).unwrap_or_default()
    }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The first byte of what comes next.
    pub fn peek(&mut self) -> Result<u8, Malformed> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => return Err(Malformed(self.at)),
            }
        }
    }

    /// Steps over `byte` if it comes next.
    pub fn eat(&mut self, byte: u8) -> Result<bool, Malformed> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    pub fn expect(&mut self, byte: u8) -> Result<(), Malformed> {
        if self.eat(byte)? { Ok(()) } else { Err(Malformed(self.at)) }
    }

    /// Inside an object: steps to the next member's value, or out of the object.
    pub fn next_key(&mut self) -> Result<Option<Key<'a>>, Malformed> {
        if self.eat(b'}')? {
            return Ok(None);
        }
        self.eat(b',')?;
        if self.peek()? != b'"' {
            return Err(Malformed(self.at));
        }
        let quoted = self.value()?;
        self.expect(b':')?;
        Ok(Some(Key { quoted }))
    }

    /// Inside an array: steps to the next element, or out of the array.
    pub fn next_element(&mut self) -> Result<bool, Malformed> {
        if self.eat(b']')? {
            return Ok(false);
        }
        self.eat(b',')?;
        Ok(true)
    }

    /// Steps over one value, and returns its text.
    pub fn value(&mut self) -> Result<&'a str, Malformed> {
        let first = self.peek()?;
        let bytes = self.text.as_bytes();
        let start = self.at;
        let end = match first {
            b'"' => string_end(bytes, start),
            b'{' | b'[' => skip::brackets(&bytes[start..], 0).map(|length| start + length),
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => Some(scalar_end(bytes, start)),
            _ => None,
        };
        self.at = end.ok_or(Malformed(start))?;
        Ok(&self.text[start..self.at])
    }

    /// Steps out of `depth` objects and arrays.
    pub fn leave(&mut self, depth: usize) -> Result<(), Malformed> {
        if depth > 0 {
            self.at += skip::brackets(&self.text.as_bytes()[self.at..], depth).ok_or(Malformed(self.at))?;
        }
        Ok(())
    }

    /// Runs `read`, and also returns the text that it stepped over.
    pub fn spanned<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<(T, &'a str), Malformed> {
        let start = self.at;
        let result = read(self)?;
        Ok((result, &self.text[start..self.at]))
    }
}

/// Takes the members with these names out of an object, without parsing them. Returns the rest, and their values.
pub fn take_members<'a, const N: usize>(
    object: &'a str,
    names: [&str; N],
) -> Result<(String, [Option<&'a str>; N]), Malformed> {
    let mut scanner = Scanner::new(object);
    let mut rest = String::from("{");
    let mut taken = [None; N];
    scanner.expect(b'{')?;
    while let Some(key) = scanner.next_key()? {
        let value = scanner.value()?;
        let name = key.text();
        match names.iter().position(|wanted| *wanted == name) {
            Some(index) => taken[index] = Some(value),
            None => {
                push_key(&mut rest, key);
                rest.push_str(value);
            }
        }
    }
    if scanner.peek().is_ok() {
        return Err(Malformed(scanner.at));
    }
    Ok((rest + "}", taken))
}

fn string_end(bytes: &[u8], opening_quote: usize) -> Option<usize> {
    let mut at = opening_quote + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn scalar_end(bytes: &[u8], start: usize) -> usize {
    let in_scalar = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    start + bytes[start..].iter().take_while(in_scalar).count()
}

/// The text of a JSON string; `None` for any other value.
pub(crate) fn unquote(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if inner.as_bytes().contains(&b'\\') {
        serde_json::from_str(value).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

/// The members of a JSON object; none for any other value.
pub(crate) fn members(value: &str) -> impl Iterator<Item = (Key<'_>, &str)> {
    let mut scanner = Scanner::new(value);
    let is_object = scanner.eat(b'{') == Ok(true);
    std::iter::from_fn(move || {
        let key = is_object.then(|| scanner.next_key().ok())???;
        Some((key, scanner.value().ok()?))
    })
}

/// The elements of a JSON array; none for any other value.
pub(crate) fn elements(value: &str) -> impl Iterator<Item = &str> {
    let mut scanner = Scanner::new(value);
    let is_array = scanner.eat(b'[') == Ok(true);
    std::iter::from_fn(move || (is_array && scanner.next_element().ok()?).then(|| scanner.value().ok())?)
}

/// How many values well-formed JSON holds. An empty array or object counts twice.
pub(crate) fn count_values(json: &str) -> usize {
    let bytes = json.as_bytes();
    let mut count = 1;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        count += usize::from(matches!(byte, b',' | b'[' | b'{'));
        at = if *byte == b'"' { string_end(bytes, at).unwrap_or(bytes.len()) } else { at + 1 };
    }
    count
}

/// Appends `"key":` to an object under construction, after a comma unless it is the first member.
pub(crate) fn push_key(out: &mut String, key: Key<'_>) {
    if !out.ends_with('{') {
        out.push(',');
    }
    out.push_str(key.quoted);
    out.push(':');
}
