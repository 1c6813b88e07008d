//! The options that all informers of a registry share.

use std::time::Duration;

use kubehook_cluster::Clock;

/// How informers talk to their source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The clock for backoff, resyncs and deadlines.
    pub clock: Clock,
    /// Objects per page of a list. Default 500.
    pub page_size: usize,
    /// How long a request or a watch may stay silent before it counts as broken. Default 90 s.
    pub silence: Duration,
    /// How much JSON all caches may hold before they are compressed. Default 96 MiB.
    pub plain_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { clock: Clock::system(), page_size: 500, silence: Duration::from_secs(90), plain_bytes: 96 << 20 }
    }
}
