//! Cuts a file into documents where kubectl does: between JSON values, and at lines that start with `---`.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::yaml;

/// How many bytes kubectl searches for the `{` that makes it try JSON.
const JSON_DETECTION_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

/// The text of one document.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub format: Format,
    pub text: &'a str,
    /// The file's line on which `text` starts.
    pub first_line: u64,
}

impl Piece<'_> {
    /// The file's line of an offset in the text.
    pub fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..offset.min(self.text.len())])
    }

    pub fn last_line(&self) -> u64 {
        self.line_at(self.text.len())
    }
}

/// How many lines end in the text. A carriage return alone ends one too.
pub fn count_lines(text: &[u8]) -> u64 {
    let is_alone = |at: &usize| !matches!(text[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]);
    (memchr::memchr_iter(b'\n', text).count() + memchr::memchr_iter(b'\r', text).filter(is_alone).count()) as u64
}

/// The documents of a file. An error stands for text that belongs to none.
pub struct Pieces<'a> {
    rest: &'a str,
    /// The line on which `rest` starts.
    line: u64,
    format: Format,
    /// Until this many more JSON values are read, text that is not JSON is read as YAML.
    values_until_only_json: usize,
}

impl<'a> Pieces<'a> {
    pub fn new(name: &str, text: &'a str) -> Self {
        // As YAML, broken JSON often reads as some other document, which would only be skipped.
        let is_json_file = name.ends_with(".json");
        let content = text.trim_start();
        let is_json = is_json_file
            || content.starts_with('{') && text.len() - content.len() < JSON_DETECTION_BYTES
            || content.starts_with('[') && serde_json::from_str::<IgnoredAny>(text).is_ok();
        Self {
            rest: text,
            line: 1,
            format: if is_json { Format::Json } else { Format::Yaml },
            values_until_only_json: if is_json_file { 0 } else { 2 },
        }
    }

    fn take(&mut self, length: usize) -> Piece<'a> {
        let (text, rest) = self.rest.split_at(length);
        let piece = Piece { format: self.format, text, first_line: self.line };
        self.rest = rest;
        self.line += count_lines(text.as_bytes());
        piece
    }

    fn next_json(&mut self) -> Option<Result<Piece<'a>, yaml::Error>> {
        let mut values = Deserializer::from_str(self.rest).into_iter::<IgnoredAny>();
        match values.next()? {
            Ok(_) => {
                let space = self.rest.len() - self.rest.trim_start().len();
                self.take(space);
                self.values_until_only_json = self.values_until_only_json.saturating_sub(1);
                Some(Ok(self.take(values.byte_offset() - space)))
            }
            Err(_) if let Some(start) = self.start_of_yaml() => {
                self.take(start);
                self.format = Format::Yaml;
                self.next()
            }
            Err(error) => {
                let line = self.line + error.line().saturating_sub(1) as u64;
                let problem = error.to_string();
                // The position in the message counts from the last value, and not from the start of the file.
                let cause = problem.rsplit_once(" at line ").map_or(&*problem, |(cause, _)| cause);
                self.take(self.next_separator());
                self.format = Format::Yaml;
                Some(Err(yaml::Error { line: Some(line), problem: format!("{cause} in JSON") }))
            }
        }
    }

    /// Where kubectl goes on with YAML after text that is not JSON, if it does.
    fn start_of_yaml(&self) -> Option<usize> {
        let at = self.rest.find(|c: char| c == '\n' || !c.is_whitespace())?;
        // kubectl reads four bytes for each of these characters, and fails if the file ends sooner.
        let goes_on = self.values_until_only_json > 0 && self.rest.len() - at >= 4;
        goes_on.then(|| at + usize::from(self.rest[at..].starts_with('\n')))
    }

    fn next_yaml(&mut self) -> Result<Piece<'a>, yaml::Error> {
        let is_broken = self.rest.starts_with("---") && self.separator_length().is_none();
        let mut piece = self.take(self.next_separator());
        // kubectl drops a separator that ends a piece. Any other is the first line of the next piece.
        self.take(self.separator_length().unwrap_or(0));
        if is_broken {
            let problem = "kubectl allows only a comment after `---` at the start of a line".to_owned();
            return Err(yaml::Error { line: Some(piece.first_line), problem });
        }
        piece.text = piece.text.strip_prefix('\u{feff}').unwrap_or(piece.text);
        Ok(piece)
    }

    /// The offset of the next line that starts with `---`, after the first line, or else of the end.
    fn next_separator(&self) -> usize {
        memchr::memmem::find(self.rest.as_bytes(), b"\n---").map_or(self.rest.len(), |at| at + 1)
    }

    /// The length of the first line, if that is a valid separator.
    fn separator_length(&self) -> Option<usize> {
        let line = self.rest.split_inclusive('\n').next()?;
        let after = line.strip_prefix("---")?.trim_start();
        (after.is_empty() || after.starts_with('#')).then_some(line.len())
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Result<Piece<'a>, yaml::Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.format {
            _ if self.rest.is_empty() => None,
            Format::Json => self.next_json(),
            Format::Yaml => Some(self.next_yaml()),
        }
    }
}
