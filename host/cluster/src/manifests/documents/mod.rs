//! Reads the documents of a manifest file, each as the JSON that kubectl sends for it.

mod field_lines;
mod normalize;
mod split;
#[cfg(test)]
mod tests;

pub use self::field_lines::field_lines;
use self::normalize::normalize;
use self::split::{Format, Piece, Pieces};
use crate::yaml::kubectl::{Converted, Converter, Fault};
use crate::{parallel, yaml};

/// The most errors for one file.
const MAX_ERRORS: usize = 10;
/// How many documents are converted together, on several threads.
const BATCH_SIZE: usize = 2000;

const IGNORED_TEXT: &str = "kubectl ignores the text from here to the next `---` line, since the document has ended; \
    check the indentation and line ends, or put `---` before it";

/// One document of a file.
pub struct Document<'a> {
    /// The line on which its content starts.
    pub line: u64,
    /// Its content.
    pub json: &'a str,
}

/// Passes on each document that is not empty, or why it cannot be read.
///
/// After a broken document, reading goes on at the next `---` line. The tenth error comes last, and counts those
/// after it.
pub fn for_each(name: &str, text: &str, mut on_document: impl FnMut(Result<Document<'_>, yaml::Error>)) {
    let mut converter = Converter::new(text.len());
    let mut errors = 0;
    let mut last_error = None;
    let mut pieces = Pieces::new(name, text);
    let batches = std::iter::from_fn(|| {
        let batch: Vec<_> = pieces.by_ref().take(BATCH_SIZE).collect();
        let converted = parallel::map(&batch, |piece| convert_alone(piece.as_ref().ok()?));
        (!batch.is_empty()).then(|| batch.into_iter().zip(converted))
    });
    for (piece, converted) in batches.flatten() {
        let read = piece.and_then(|piece| {
            let convert = || converted.unwrap_or_else(|| converter.convert(piece.text));
            read(&piece, convert, |document| on_document(Ok(document))).map_err(|fault| {
                let error = yaml::Error { line: Some(piece.line_at(fault.offset)), problem: fault.problem.to_owned() };
                error.with_hint(piece.text, piece.first_line)
            })
        });
        let Err(error) = read else { continue };
        errors += 1;
        if errors < MAX_ERRORS {
            on_document(Err(error));
        } else {
            last_error.get_or_insert(error);
        }
    }
    if let Some(mut error) = last_error {
        if errors > MAX_ERRORS {
            error.problem += &format!(" (and {} more of the file's documents cannot be read)", errors - MAX_ERRORS);
        }
        on_document(Err(error));
    }
}

/// Converts a YAML document that has no anchor, and so takes nothing of the file's limit on aliases.
fn convert_alone(piece: &Piece<'_>) -> Option<Result<Converted, Fault>> {
    (piece.format == Format::Yaml && !piece.text.contains('&')).then(|| Converter::new(0).convert(piece.text))
}

fn read(
    piece: &Piece<'_>,
    convert: impl FnOnce() -> Result<Converted, Fault>,
    on_document: impl FnOnce(Document<'_>),
) -> Result<(), Fault> {
    let (start, json, ignored) = match piece.format {
        Format::Json => (0, normalize(piece.text)?, None),
        Format::Yaml => {
            let converted = convert()?;
            (converted.start, converted.json.into(), converted.ignored)
        }
    };
    if json != "null" {
        on_document(Document { line: piece.line_at(start), json: &json });
    }
    // Other tools may apply the text that kubectl drops, so it must not pass unseen.
    ignored.map_or(Ok(()), |offset| Err(Fault { offset, problem: IGNORED_TEXT }))
}
