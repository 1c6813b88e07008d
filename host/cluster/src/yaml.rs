//! YAML as kubectl reads it, with errors that give a line and never quote the file.

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Options, UserMessageFormatter};

use crate::nearest;

/// What is wrong with a YAML text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The line, counted from 1. A value that is in the file but was not read from text has line 0.
    pub line: Option<u64>,
    /// The cause.
    pub problem: String,
}

impl Error {
    /// The error as `file:line: problem`.
    pub fn in_file(&self, file: impl fmt::Display) -> String {
        match self.line.filter(|line| *line > 0) {
            Some(line) => format!("{file}:{line}: {}", self.problem),
            None => format!("{file}: {}", self.problem),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        f.write_str(&self.problem)
    }
}

impl From<serde_saphyr::Error> for Error {
    fn from(error: serde_saphyr::Error) -> Self {
        let problem = match error.without_snippet() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
            serde_saphyr::Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
            serde_saphyr::Error::Unexpected { expected: "mapping start", .. } => "this should be a map".to_owned(),
            serde_saphyr::Error::Unexpected { expected: "sequence start", .. } => "this should be a list".to_owned(),
            serde_saphyr::Error::Unexpected { expected: "string scalar", .. } => "this should be a string".to_owned(),
            other => UserMessageFormatter.format_message(other).into_owned(),
        };
        Self { line: error.location().map(|location| location.line()), problem }
    }
}

fn unknown(what: &str, word: &str, expected: &[&str]) -> String {
    match nearest(word, expected.iter().copied()) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{word}`; the {what}s here are {}", expected.join(", ")),
    }
}

/// The text of a file: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            Err(Error {
                line: line.map(|index| index as u64 + 1),
                problem: format!("this is not {} text", encoding.name()),
            })
        }
    }
}

/// Parses every document that is not empty. A duplicate key is an error.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, Error> {
    parse(text, dialect())
}

/// The YAML of a value, in which no line is folded.
pub fn to_text(value: &serde_json::Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// Like [`documents`], but of any size, and the last of two equal keys counts, as in kubectl.
pub(crate) fn manifest_documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, Error> {
    let mut options = dialect();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    // The limits on depth and aliases stay: only they let a small file cost much.
    options.budget = serde_saphyr::budget! {
        max_documents: usize::MAX,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_total_scalar_bytes: usize::MAX,
        max_depth: 200,
        enforce_alias_anchor_ratio: false,
    };
    parse(text, options)
}

fn parse<T: DeserializeOwned>(text: &str, options: Options) -> Result<Vec<T>, Error> {
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let mut error = Error::from(error);
        // Text that was copied from a web page often has no-break spaces, which are invisible.
        if let Some(index) = text.lines().position(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}')) {
            error.problem += &format!(" (line {} has a no-break space, which is not a space to YAML)", index + 1);
        }
        error
    })
}

fn dialect() -> Options {
    // `defaultMode: 0644` is octal.
    serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false, emit_comments: false }
}
