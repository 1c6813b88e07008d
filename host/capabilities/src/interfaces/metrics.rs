use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Answer, Host};
use crate::bindings::kubehook::plugin::metrics;
use crate::problem::Problem;

const MAX_SERIES: usize = 1000;
/// A series' name and labels together.
const MAX_SERIES_BYTES: usize = 1024;

type Labels = BTreeMap<String, String>;

/// One series of a plugin's metric, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The metric's name.
    pub name: String,
    /// What tells its series apart.
    pub labels: Labels,
    /// Whether it is a counter, or else a gauge.
    pub is_counter: bool,
    /// Its value.
    pub value: f64,
}

/// A plugin's counters and gauges.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<(String, Labels), (bool, f64)>>);

impl Metrics {
    /// Every series, sorted by name and labels.
    pub fn samples(&self) -> Vec<Sample> {
        let series = self.0.lock().clone();
        series
            .into_iter()
            .map(|((name, labels), (is_counter, value))| Sample { name, labels, is_counter, value })
            .collect()
    }

    fn update(&self, name: String, labels: Vec<(String, String)>, is_counter: bool, number: f64) -> Result<(), String> {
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
        if sibling.is_some_and(|(_, (was_counter, _))| *was_counter != is_counter) {
            return Err(format!("{name} cannot be both a counter and a gauge"));
        }
        let (given, key) = (labels.len(), (name, Labels::from_iter(labels)));
        if key.1.len() < given {
            return Err(format!("{} cannot have one label twice", key.0));
        }
        if series.len() >= MAX_SERIES && !series.contains_key(&key) {
            return Err(format!(
                "a plugin cannot have more than {MAX_SERIES} series; keep names of objects out of labels"
            ));
        }
        let (_, value) = series.entry(key).or_insert((is_counter, 0.0));
        *value = if is_counter { *value + number } else { number };
        Ok(())
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl metrics::Host for Host {
    fn count(&mut self, name: String, labels: Vec<(String, String)>, amount: f64) -> Answer<()> {
        self.answer(self.context.plugin_state.metrics.update(name, labels, true, amount).map_err(Problem::invalid))
    }

    fn gauge(&mut self, name: String, labels: Vec<(String, String)>, value: f64) -> Answer<()> {
        self.answer(self.context.plugin_state.metrics.update(name, labels, false, value).map_err(Problem::invalid))
    }
}
