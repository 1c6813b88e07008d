//! The results, as Markdown on stdout.

use std::fmt::Display;

use crate::figures::rounded;

/// Prints its rows as they come.
pub struct Table;

impl Table {
    pub fn start(title: &str, columns: &[&str]) -> Self {
        println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
        Self
    }

    pub fn row(&self, cells: &[&dyn Display]) {
        println!("| {} |", Vec::from_iter(cells.iter().map(ToString::to_string)).join(" | "));
    }
}

/// An aim, and what was measured.
pub struct Target {
    what: String,
    aim: String,
    figure: String,
    is_met: bool,
}

impl Target {
    /// A ratio, which may equal its limit.
    pub fn ratio(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        let aim = if limit < 1.0 { format!("at most 1/{:.0}", 1.0 / limit) } else { format!("at most {limit}") };
        Self { what: what.into(), aim, figure: rounded(figure), is_met: figure <= limit }
    }

    /// A ratio, which must reach its limit.
    pub fn at_least(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        Self { what: what.into(), aim: format!("at least {limit}"), figure: rounded(figure), is_met: figure >= limit }
    }

    /// An amount, which must stay under its limit.
    pub fn under(what: impl Into<String>, figure: f64, limit: f64, unit: &str) -> Self {
        let aim = format!("under {limit} {unit}");
        Self { what: what.into(), aim, figure: format!("{} {unit}", rounded(figure)), is_met: figure < limit }
    }
}

pub fn targets(targets: &[Target]) {
    if !targets.is_empty() {
        let table = Table::start("Targets, from the medians:", &["", "target", "measured", ""]);
        for Target { what, aim, figure, is_met } in targets {
            table.row(&[what, aim, figure, if *is_met { &"met" } else { &"**missed**" }]);
        }
    }
}
