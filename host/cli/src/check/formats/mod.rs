//! Writes an audit in each format that the user asked for.

mod json;
mod junit;
mod sarif;
mod table;

use std::fs::File;
use std::io::ErrorKind::BrokenPipe;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::audit::Audit;
use super::paths;
use crate::stdout::Stdout;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Sarif,
    Junit,
}

impl Format {
    fn write(self, audit: &Audit, out: impl Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        match self {
            Self::Table => out.write_all(table::render(audit).as_bytes())?,
            Self::Json => out.write_all(json::render(audit)?.as_bytes())?,
            Self::Sarif => sarif::write(audit, &mut out)?,
            Self::Junit => out.write_all(junit::render(audit)?.as_bytes())?,
        }
        Ok(out.flush()?)
    }
}

/// A format, and its file unless it goes to stdout.
#[derive(Clone)]
pub struct Destination {
    format: Format,
    file: Option<PathBuf>,
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (format, file) = match text.split_once('=') {
            Some((_, "")) => return Err("a file's name must follow the `=`"),
            Some((format, file)) => (format, Some(file.into())),
            None => (text, None),
        };
        let format = Format::from_str(format, false).map_err(|_| "the formats are table, json, sarif and junit")?;
        Ok(Self { format, file })
    }
}

impl Destination {
    /// Adds the table on stdout, if no format goes there.
    pub fn complete(asked: &[Self]) -> Result<Vec<Self>> {
        let places: Vec<_> = asked.iter().map(|destination| destination.file().map(paths::absolute)).collect();
        for (index, place) in places.iter().enumerate() {
            let shown = asked[index].file().unwrap_or(Path::new("stdout")).display();
            ensure!(
                !places[..index].contains(place),
                "two formats cannot go to {shown}; write -o FORMAT=FILE for each"
            );
        }
        let table = (!places.contains(&None)).then_some(Self { format: Format::Table, file: None });
        Ok(asked.iter().cloned().chain(table).collect())
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

pub fn write(audit: &Audit, destinations: &[Destination]) -> Result<()> {
    for Destination { format, file } in destinations {
        match file {
            Some(file) => {
                let written = File::create(file).map_err(Into::into).and_then(|out| format.write(audit, out));
                written.with_context(|| format!("cannot write {}", file.display()))?;
            }
            None => match format.write(audit, Stdout::open()) {
                // A reader such as `head` may stop early.
                Err(error) if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == BrokenPipe) => {}
                written => written.context("cannot write to stdout")?,
            },
        }
        if file.is_none() && *format != Format::Table {
            io::stderr().write_all(table::summary(audit).as_bytes()).ok();
        }
    }
    Ok(())
}
