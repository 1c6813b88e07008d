//! Converts one YAML document to the JSON that kubectl sends for it, and refuses what kubectl refuses.
//!
//! kubectl reads a dialect of YAML 1.1, that of go-yaml v2. YAML libraries differ from it in syntax, scalars and merge
//! keys, and a difference would let a policy pass another object than the server gets. `tests/e2e/kubectl_yaml`
//! compares this reader with kubectl itself.

mod anchors;
mod cursor;
mod json_writer;
mod parser;
mod scalar;
mod strings;
mod tokens;

use self::json_writer::JsonWriter;
pub(crate) use self::json_writer::split_offset;
use self::parser::Parser;
use self::scalar::Scalar;
pub(crate) use self::scalar::float_to_json;
use super::MAX_ALIAS_BYTES;

/// What is wrong with a document. It never quotes the text.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The place in the document's text, in bytes.
    pub offset: usize,
    pub problem: &'static str,
}

type Result<T> = std::result::Result<T, Fault>;

fn fault<T>(offset: usize, problem: &'static str) -> Result<T> {
    Err(Fault { offset, problem })
}

/// Whether kubectl reads an unquoted scalar as text.
pub(super) fn is_text(plain: &str) -> bool {
    matches!(Scalar::plain(plain.into()), Scalar::Text(_))
}

/// A document that kubectl reads.
pub(crate) struct Converted {
    /// The offset at which its content starts.
    pub start: usize,
    /// The content, which is `null` in an empty document. No map has a key twice.
    pub json: String,
    /// The offset of text after the document's end, which kubectl drops with no warning.
    pub ignored: Option<usize>,
}

/// Converts the documents of one file, which share a limit on what aliases add.
pub(crate) struct Converter {
    alias_bytes_left: usize,
    with_offsets: bool,
}

impl Converter {
    pub fn new(file_length: usize) -> Self {
        Self { alias_bytes_left: MAX_ALIAS_BYTES + 2 * file_length, with_offsets: false }
    }

    /// A converter that writes each member's value and each element as `[offset,value]`. The offset is that of the key
    /// or the element, and [`split_offset`] reads it.
    pub fn with_offsets(file_length: usize) -> Self {
        // An offset makes the shortest value seven times as long.
        Self { alias_bytes_left: Self::new(file_length).alias_bytes_left.saturating_mul(7), with_offsets: true }
    }

    /// Converts the text between two `---` lines.
    pub fn convert(&mut self, text: &str) -> Result<Converted> {
        if let Some(offset) = find_control_character(text) {
            return fault(offset, "YAML allows no control character; in double quotes, write it as an escape");
        }
        // kubectl ends the last line, which shows in a `|` or `>` block.
        let ended = (!text.ends_with('\n')).then(|| [text, "\r\n"].concat());
        let writer = JsonWriter::new(self.with_offsets);
        Parser::new(ended.as_deref().unwrap_or(text), writer, &mut self.alias_bytes_left).document()
    }
}

fn find_control_character(text: &str) -> Option<usize> {
    let is_ascii_text = |byte: u8| (b' '..=b'~').contains(&byte) | (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    // With no early exit, this loop is vectorised.
    if text.bytes().fold(true, |all, byte| all & is_ascii_text(byte)) {
        return None;
    }
    text.find(|c: char| c.is_control() && !"\t\n\r\u{85}".contains(c) || c == '\u{fffe}' || c == '\u{ffff}')
}
