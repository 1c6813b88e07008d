//! Splits a manifest file into its documents, each as JSON text.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::yaml;

/// One document of a file.
pub struct Document<'a> {
    /// The line on which its content starts.
    pub line: u64,
    pub json: &'a str,
}

/// Passes on each document, or why it cannot be read. JSON values may follow each other with no `---` between them.
pub fn for_each(name: &str, text: &str, mut on_document: impl FnMut(Result<Document<'_>, yaml::Error>)) {
    let read = until_error(name, text, |line, json| {
        on_document(Ok(Document { line, json }));
        Ok(())
    });
    read.unwrap_or_else(|error| on_document(Err(error)));
}

fn until_error(
    name: &str,
    text: &str,
    on_document: impl FnMut(u64, &str) -> Result<(), yaml::Error>,
) -> Result<(), yaml::Error> {
    match Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err) {
        None => for_each_json_value(text, on_document),
        // As YAML, broken JSON often reads as some other document, which would only be skipped.
        Some(error) if name.ends_with(".json") => {
            Err(yaml::Error { line: Some(error.line() as u64), problem: error.to_string() })
        }
        Some(_) => yaml::for_each_document(text, on_document),
    }
}

fn for_each_json_value(
    text: &str,
    mut on_value: impl FnMut(u64, &str) -> Result<(), yaml::Error>,
) -> Result<(), yaml::Error> {
    let newlines = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut line = 1;
    let mut start = 0;
    while let Some(Ok(_)) = values.next() {
        let span = &text[start..values.byte_offset()];
        let value = span.trim_start();
        on_value(line + newlines(&span[..span.len() - value.len()]), value)?;
        line += newlines(span);
        start = values.byte_offset();
    }
    Ok(())
}
