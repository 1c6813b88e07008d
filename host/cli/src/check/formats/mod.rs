//! Writes an audit in each format that the user asked for.

mod json;
mod junit;
mod sarif;
mod table;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::audit::Audit;
use super::paths;
use crate::stdout;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Sarif,
    Junit,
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
        let text = match format {
            Format::Table => table::render(audit),
            Format::Json => json::render(audit)?,
            Format::Sarif => sarif::render(audit)?,
            Format::Junit => junit::render(audit)?,
        };
        match file {
            Some(file) => fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?,
            None => stdout::print(&text)?,
        }
        if file.is_none() && *format != Format::Table {
            io::stderr().write_all(table::summary(audit).as_bytes()).ok();
        }
    }
    Ok(())
}
