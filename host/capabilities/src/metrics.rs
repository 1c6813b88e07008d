//! A plugin's own counters and gauges.

use std::collections::BTreeMap;

use parking_lot::Mutex;

const MAX_SERIES: usize = 1000;
/// The limit on a series' name and labels together.
const MAX_SERIES_BYTES: usize = 1024;

type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MetricKind {
    Counter,
    Gauge,
}

#[derive(Clone)]
struct Series {
    kind: MetricKind,
    value: f64,
}

/// One series of a plugin's metric, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The metric's name.
    pub name: String,
    /// The labels that identify the series.
    pub labels: Labels,
    /// Whether the metric is a counter. Otherwise it is a gauge.
    pub is_counter: bool,
    /// The series' current value.
    pub value: f64,
}

/// A plugin's counters and gauges.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<(String, Labels), Series>>);

impl Metrics {
    /// Every series, sorted by name and labels.
    pub fn samples(&self) -> Vec<Sample> {
        let series = self.0.lock().clone();
        series
            .into_iter()
            .map(|((name, labels), Series { kind, value })| Sample {
                name,
                labels,
                is_counter: kind == MetricKind::Counter,
                value,
            })
            .collect()
    }

    /// Adds `number` to a counter, or sets a gauge to it.
    pub(crate) fn update(
        &self,
        name: String,
        labels: Vec<(String, String)>,
        kind: MetricKind,
        number: f64,
    ) -> Result<(), String> {
        let is_counter = kind == MetricKind::Counter;
        if name.len() + labels.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_SERIES_BYTES {
            return Err(format!("a metric's name and labels cannot be longer than {MAX_SERIES_BYTES} bytes"));
        }
        if let Some(bad) = labels.iter().map(|(key, _)| key).chain([&name]).find(|word| !is_name(word)) {
            return Err(format!(
                "{bad:?} cannot name a metric or a label: use letters, digits and `_`, and start with a letter"
            ));
        }
        if !number.is_finite() || is_counter && number < 0.0 {
            return Err(format!("{name} cannot take {number}"));
        }
        let mut series = self.0.lock();
        let sibling = series.range((name.clone(), Labels::new())..).next().filter(|((other, _), _)| *other == name);
        if sibling.is_some_and(|(_, sibling)| sibling.kind != kind) {
            return Err(format!("{name} cannot be both a counter and a gauge"));
        }
        let given = labels.len();
        let key = (name, Labels::from_iter(labels));
        if key.1.len() < given {
            return Err(format!("{} cannot have one label twice", key.0));
        }
        if series.len() >= MAX_SERIES && !series.contains_key(&key) {
            return Err(format!(
                "a plugin cannot have more than {MAX_SERIES} series; keep names of objects out of labels"
            ));
        }
        let Series { value, .. } = series.entry(key).or_insert(Series { kind, value: 0.0 });
        *value = if is_counter { *value + number } else { number };
        Ok(())
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
