//! Tables for a person.

use kubehook_cluster::text::{one_line, printable};

/// A cell with no value.
pub const NONE: &str = "-";

/// The value of `--output`, for a command that prints tables.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

/// Aligned rows, each with its notes indented below it. With no rows there is no heading either.
pub fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = ([String; N], Vec<String>)>) -> String {
    let rows = rows.map(|(cells, notes)| (cells.map(|cell| one_line(&cell)), notes));
    let rows: Vec<_> = std::iter::once((heading.map(str::to_owned), Vec::new())).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; N] = std::array::from_fn(width);
    let mut text = String::from("\n");
    for (cells, notes) in &rows {
        let padded: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        text = text + padded.join("  ").trim_end() + "\n";
        text.extend(notes.iter().map(|note| format!("  {}\n", printable(note))));
    }
    if rows.len() > 1 { text } else { String::new() }
}
