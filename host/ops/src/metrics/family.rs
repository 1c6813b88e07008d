//! Encodes metric families that share their label sets, such as one series for each plugin.

use std::fmt;

use kubehook_runtime::Durations;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

pub type Labels<'a> = Vec<(&'a str, String)>;

/// A value that can be a sample.
pub trait Number {
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(f64, i32, u64, usize);

impl Number for bool {
    fn to_f64(self) -> f64 {
        self.into()
    }
}

pub struct Families<'a, 'e, 'l, Subject> {
    encoder: &'a mut DescriptorEncoder<'e>,
    subjects: Vec<(Labels<'l>, Subject)>,
}

impl<'a, 'e, 'l, Subject> Families<'a, 'e, 'l, Subject> {
    pub fn new(
        encoder: &'a mut DescriptorEncoder<'e>,
        subjects: impl IntoIterator<Item = (Labels<'l>, Subject)>,
    ) -> Self {
        Self { encoder, subjects: subjects.into_iter().collect() }
    }

    pub fn gauge<N: Number>(&mut self, name: &str, help: &str, value: impl Fn(&Subject) -> N) -> fmt::Result {
        self.family(name, help, MetricType::Gauge, |subject, mut series| series.encode_gauge(&value(subject).to_f64()))
    }

    /// The encoder appends `_total` to `name`.
    pub fn counter<N: Number>(&mut self, name: &str, help: &str, value: impl Fn(&Subject) -> N) -> fmt::Result {
        let encode =
            |subject: &Subject, series: MetricEncoder| ConstCounter::new(value(subject).to_f64()).encode(series);
        self.family(name, help, MetricType::Counter, encode)
    }

    pub fn histogram(&mut self, name: &str, help: &str, value: impl Fn(&Subject) -> Durations) -> fmt::Result {
        self.family(name, help, MetricType::Histogram, |subject, mut series| {
            let durations = value(subject);
            series.encode_histogram::<NoLabelSet>(
                durations.sum().as_secs_f64(),
                durations.count(),
                &durations.buckets(),
                None,
            )
        })
    }

    fn family(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        encode: impl Fn(&Subject, MetricEncoder) -> fmt::Result,
    ) -> fmt::Result {
        if self.subjects.is_empty() {
            return Ok(());
        }
        let mut family = self.encoder.encode_descriptor(name, help, None, kind)?;
        self.subjects.iter().try_for_each(|(labels, subject)| encode(subject, family.encode_family(labels)?))
    }
}
