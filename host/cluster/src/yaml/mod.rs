//! YAML, with errors that give a line and never quote the file.
//!
//! Settings, test files and kubeconfigs are read into types with serde. Manifests go through the `kubectl` module.

pub(crate) mod kubectl;

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::{MessageFormatter, Options, UserMessageFormatter};

use crate::nearest;

/// How much text aliases may add, beside twice the size of the file.
const MAX_ALIAS_BYTES: usize = 16 << 20;
/// The most keys and values in a settings or test file, which is read into a tree.
const MAX_VALUES: usize = 250_000;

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

    /// Adds an invisible character in `text` as a likely cause. The text starts on `first_line`.
    pub(crate) fn with_hint(mut self, text: &str, first_line: u64) -> Self {
        // Text that was copied from a web page often has no-break spaces.
        if let Some(index) = text.lines().position(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}')) {
            let line = first_line + index as u64;
            self.problem += &format!(" (line {line} has a no-break space, which is not a space to YAML)");
        }
        self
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
            other if let Some(problem) = exceeded_limit(other) => problem,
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

fn exceeded_limit(error: &serde_saphyr::Error) -> Option<String> {
    let breach = match error {
        serde_saphyr::Error::AliasError { error, .. } => return exceeded_limit(error),
        serde_saphyr::Error::Budget { breach, .. } => breach,
        _ => return None,
    };
    let what = match breach {
        BudgetBreach::Depth { depth } => return Some(format!("this is nested past the limit of {} levels", depth - 1)),
        BudgetBreach::Nodes { .. } => "values",
        BudgetBreach::ScalarBytes { .. } => "text",
        BudgetBreach::RecordedAnchorEvents { .. } | BudgetBreach::RecordedAnchorBytes { .. } => "anchored values",
        _ => return None,
    };
    Some(format!(
        "with its aliases expanded, the file is past the limit on {what}; use fewer aliases, or split the file"
    ))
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

/// Reads a kubeconfig or a credential as client-go does: only the first document counts, and the last of equal keys.
pub(crate) fn first_document(text: &str) -> Result<serde_json::Value, Error> {
    let mut options = dialect();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    Ok(parse(text, options)?.into_iter().next().unwrap_or_default())
}

fn parse<T: DeserializeOwned>(text: &str, mut options: Options) -> Result<Vec<T>, Error> {
    options.budget = serde_saphyr::budget! {
        max_nodes: MAX_VALUES,
        max_total_scalar_bytes: MAX_ALIAS_BYTES + 2 * text.len(),
    };
    let read = |text: &str| serde_saphyr::from_str_multiple_with_options(text, options.clone());
    let documents = match read(text) {
        Err(error) if is_non_finite(&error) => read(&quote_numbers_out_of_range(text)),
        other => other,
    };
    documents.map_err(|error| Error::from(error).with_hint(text, 1))
}

fn is_non_finite(error: &serde_saphyr::Error) -> bool {
    match error.without_snippet() {
        serde_saphyr::Error::AliasError { error, .. } => is_non_finite(error),
        other => matches!(other, serde_saphyr::Error::NonFiniteFloat { .. }),
    }
}

/// serde-saphyr refuses a commit hash such as `27e51943` as an infinite number. For kubectl, it is text.
fn quote_numbers_out_of_range(text: &str) -> String {
    let mut quoted = String::new();
    let mut copied = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(value, ScalarStyle::Plain, _, None) = event
            && value.replace('_', "").parse().is_ok_and(f64::is_infinite)
            && kubectl::is_text(&value)
            && let Some(range) = span.byte_range().filter(|range| text.get(range.clone()) == Some(&value))
        {
            quoted.extend([&text[copied..range.start], "'", &value, "'"]);
            copied = range.end;
        }
    }
    quoted + &text[copied..]
}

/// The YAML of a value, in which no line is folded.
pub fn to_text(value: &serde_json::Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}

fn dialect() -> Options {
    // `defaultMode: 0644` is octal.
    serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false, emit_comments: false }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::documents;

    #[test]
    fn a_number_that_is_out_of_range_is_text_in_settings_too() {
        let read = documents::<Value>("\u{feff}é: &a 27e51943 # 1e999\nb: [*a, -1e999, 1e3, x 1e999]\n");
        assert_eq!(read, Ok(vec![json!({"é": "27e51943", "b": ["27e51943", "-1e999", 1e3, "x 1e999"]})]));
        assert_eq!(documents::<Value>("a: 1e999\nb: .inf\n").unwrap_err().line, Some(2));
    }
}
