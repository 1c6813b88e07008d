//! One quantity, measured several times.

use std::fmt;

/// It displays as the median, and the range if there is more than one figure.
pub struct Figures(Vec<f64>);

impl Figures {
    pub fn of<T>(runs: impl IntoIterator<Item = T>, figure: impl FnMut(T) -> f64) -> Self {
        let mut figures = Vec::from_iter(runs.into_iter().map(figure));
        figures.sort_by(f64::total_cmp);
        Self(figures)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> f64 {
        self.0[(self.count() - 1) / 2].midpoint(self.0[self.count() / 2])
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.count() * percent).div_ceil(100) - 1]
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0[..] {
            [least, .., most] => write!(f, "{} ({} to {})", rounded(self.median()), rounded(least), rounded(most)),
            _ => f.write_str(&rounded(self.median())),
        }
    }
}

/// A figure with no more digits than a measurement can bear.
pub fn rounded(figure: f64) -> String {
    match figure.abs() {
        ..10.0 => format!("{figure:.2}"),
        ..100.0 => format!("{figure:.1}"),
        _ if figure < 0.0 => format!("-{}", rounded(-figure)),
        _ => grouped(figure.round() as usize),
    }
}

/// A count with a comma between its thousands.
pub fn grouped(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
