//! Reads the documents of a manifest file, each as the JSON that kubectl sends for it.

mod field_lines;
mod normalize;
mod split;
#[cfg(test)]
mod tests;

pub use self::field_lines::field_lines;
use self::normalize::normalize;
use self::split::{Format, Piece, Pieces};
use crate::yaml;
use crate::yaml::kubectl::{Converter, Fault};

/// The most errors for one file.
const MAX_ERRORS: usize = 10;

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
    for piece in Pieces::new(name, text) {
        let read = piece.and_then(|piece| {
            read(&piece, &mut converter, |document| on_document(Ok(document))).map_err(|fault| {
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

fn read(piece: &Piece<'_>, converter: &mut Converter, on_document: impl FnOnce(Document<'_>)) -> Result<(), Fault> {
    let (start, json, ignored) = match piece.format {
        Format::Json => (0, normalize(piece.text)?, None),
        Format::Yaml => {
            let converted = converter.convert(piece.text)?;
            (converted.start, converted.json.into(), converted.ignored)
        }
    };
    if json != "null" {
        on_document(Document { line: piece.line_at(start), json: &json });
    }
    // Other tools may apply the text that kubectl drops, so it must not pass unseen.
    ignored.map_or(Ok(()), |offset| Err(Fault { offset, problem: IGNORED_TEXT }))
}
