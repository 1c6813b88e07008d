//! Finds the lines on which fields are written.

use std::collections::BTreeMap;

use super::split::{Format, Piece, Pieces, count_lines};
use crate::yaml::kubectl::{Converter, split_offset};
use crate::{Pointer, json};

/// For each line on which a document starts, and a pointer into that document, the line of the field's key or of the
/// list's element.
///
/// A field that does not exist gets the line of its deepest ancestor. Inside an alias or a merge, the line is where
/// the anchored value is written. The result is `None` where no document starts on the given line.
pub fn field_lines(name: &str, text: &str, wanted: &[(u64, Pointer)]) -> Vec<Option<u64>> {
    let mut by_document = BTreeMap::<u64, Vec<Search<'_>>>::new();
    for (index, (line, pointer)) in wanted.iter().enumerate() {
        by_document.entry(*line).or_default().push(Search { steps: pointer.steps(), index, offset: 0 });
    }
    let mut lines = vec![None; wanted.len()];
    let mut converter = Converter::with_offsets(text.len());
    for piece in Pieces::new(name, text).flatten() {
        if by_document.is_empty() {
            break;
        }
        let is_wanted = by_document.range(piece.first_line..=piece.last_line()).next().is_some();
        let converted;
        let (start, json) = match piece.format {
            _ if !is_wanted => continue,
            Format::Json => (0, piece.text),
            Format::Yaml => {
                let Ok(document) = converter.convert(piece.text) else { continue };
                converted = document;
                (converted.start, converted.json.as_str())
            }
        };
        if json == "null" {
            continue;
        }
        let Some(mut searches) = by_document.remove(&piece.line_at(start)) else { continue };
        searches.sort_unstable_by_key(|search| search.steps);
        descend(&piece, start, json, 0, &mut searches);

        searches.sort_unstable_by_key(|search| search.offset);
        let mut line = piece.first_line;
        let mut counted = 0;
        for Search { index, offset, .. } in searches {
            line += count_lines(&piece.text.as_bytes()[counted..offset]);
            counted = offset;
            lines[index] = Some(line);
        }
    }
    lines
}

struct Search<'a> {
    steps: &'a [String],
    /// The position among the wanted fields.
    index: usize,
    /// The offset in the piece of the deepest step that was found.
    offset: usize,
}

/// Follows `searches` into `value`, which their first `depth` steps lead to. They are sorted by their steps.
fn descend(piece: &Piece<'_>, offset: usize, value: &str, depth: usize, searches: &mut [Search<'_>]) {
    searches.iter_mut().for_each(|search| search.offset = offset);
    let mut children: BTreeMap<&str, Option<(usize, &str)>> =
        searches.iter().filter_map(|search| Some((search.steps.get(depth)?.as_str(), None))).collect();
    if children.is_empty() {
        return;
    }
    // Of equal keys in JSON, the last counts.
    let mut visit = |step: &str, start: &str, value| {
        if let Some(child) = children.get_mut(step) {
            *child = match piece.format {
                Format::Json => Some((start.as_ptr().addr() - piece.text.as_ptr().addr(), value)),
                Format::Yaml => split_offset(value),
            };
        }
    };
    json::members(value).for_each(|(key, value)| visit(&key.text(), key.quoted, value));
    json::elements(value).enumerate().for_each(|(index, value)| visit(&index.to_string(), value, value));

    for group in searches.chunk_by_mut(|a, b| a.steps.get(depth) == b.steps.get(depth)) {
        if let Some((offset, value)) = group[0].steps.get(depth).and_then(|step| children[step.as_str()]) {
            descend(piece, offset, value, depth + 1, group);
        }
    }
}
