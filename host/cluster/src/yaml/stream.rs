//! Reads a manifest file's YAML one document at a time.
//!
//! The parser gets each document separately. Given a whole file, it keeps every result until the end, and its time
//! grows with the number of documents times the number of anchors.

use std::cell::Cell;
use std::rc::Rc;

use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned};

use super::to_json::JsonText;
use super::{Error, MAX_ALIAS_BYTES, dialect, with_hint};

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 127;
/// How many values aliases may add, beside one for each byte of the file.
const MAX_ALIAS_VALUES: usize = 1_000_000;

/// What the rest of a file may still expand to.
#[derive(Clone, Copy)]
struct Allowance {
    values: usize,
    bytes: usize,
}

/// Passes on each document that is not empty, as JSON and with its first line. Equal keys are all kept.
pub(crate) fn for_each_document(
    text: &str,
    mut on_document: impl FnMut(u64, &str) -> Result<(), Error>,
) -> Result<(), Error> {
    let allowance = Allowance { values: MAX_ALIAS_VALUES + text.len(), bytes: MAX_ALIAS_BYTES + 2 * text.len() };
    let allowance = Rc::new(Cell::new(allowance));
    let mut lines_before = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, lines) = first_piece(rest);
        let documents: Vec<Spanned<JsonText>> =
            serde_saphyr::from_str_multiple_with_options(piece, options(piece, &allowance)).map_err(|error| {
                let Error { line, problem } = with_hint(error, text);
                Error { line: line.map(|line| lines_before + line), problem }
            })?;
        for document in documents {
            on_document(lines_before + document.referenced.line(), &document.value.0)?;
        }
        lines_before += lines;
        rest = &rest[piece.len()..];
    }
    Ok(())
}

/// The text up to the next `---`, and its number of lines. YAML allows that marker in no value.
///
/// A directive belongs to the document after it, so a piece with one ends only after `...`, or at a second `---`.
fn first_piece(text: &str) -> (&str, u64) {
    let is_marker = |line: &str, marker| {
        line.strip_prefix(marker).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n']))
    };
    let mut length = 0;
    let mut lines = 0;
    let mut has_directive = false;
    for line in split_lines(text) {
        if is_marker(line, "---") && !std::mem::take(&mut has_directive) && length > 0 {
            break;
        }
        has_directive |= line.trim_start_matches('\u{feff}').starts_with('%');
        length += line.len();
        lines += 1;
        if is_marker(line, "...") {
            break;
        }
    }
    (&text[..length], lines)
}

/// Each line with its end, which in YAML can also be a carriage return alone.
fn split_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
            Some(end) if text[end..].starts_with("\r\n") => end + 2,
            Some(end) => end + 1,
            None => text.len(),
        };
        let line;
        (line, text) = text.split_at(length);
        Some(line).filter(|line| !line.is_empty())
    })
}

/// The options for one piece, whose parse is charged to `allowance`.
fn options(piece: &str, allowance: &Rc<Cell<Allowance>>) -> Options {
    let Allowance { values, bytes } = allowance.get();
    let mut options = dialect();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.alias_limits.max_total_replayed_events = usize::MAX;
    options.budget = serde_saphyr::budget! {
        max_depth: MAX_DEPTH,
        max_nodes: values,
        max_total_scalar_bytes: bytes,
        max_recorded_anchor_events: MAX_ALIAS_VALUES + piece.len() / 16,
        // The limits on values and bytes bound these too.
        max_events: usize::MAX,
        max_aliases: usize::MAX,
        max_anchors: usize::MAX,
        max_merge_keys: usize::MAX,
        enforce_alias_anchor_ratio: false,
    };
    let allowance = Rc::clone(allowance);
    options.with_budget_report(move |used| {
        let values = values.saturating_sub(used.nodes);
        allowance.set(Allowance { values, bytes: bytes.saturating_sub(used.total_scalar_bytes) });
    })
}

#[cfg(test)]
mod tests {
    use super::for_each_document;

    fn read(text: &str) -> Result<Vec<String>, Option<u64>> {
        let mut found = Vec::new();
        let read = for_each_document(text, |line, json| {
            found.push(format!("{line} {json}"));
            Ok(())
        });
        read.map(|()| found).map_err(|error| error.line)
    }

    #[test]
    fn lines_are_counted_across_documents_with_any_line_end() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "a: 1\n...\n%YAML 1.1\n---\nb: 2\n--- {c: 3}\n".replace('\n', end);
            assert_eq!(read(&text).unwrap(), [r#"1 {"a":1}"#, r#"5 {"b":2}"#, r#"6 {"c":3}"#]);
            assert_eq!(read(&format!("{text}---{end}d: *unknown")), Err(Some(8)));
        }
    }
}
