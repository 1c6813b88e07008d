//! WASI's clocks, made to follow the host's, which may be virtual.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock};

/// Returns the date that a guest sees.
pub type DateFn = Arc<dyn Fn() -> SystemTime + Send + Sync>;

pub(crate) struct Wall(pub DateFn);

impl HostWallClock for Wall {
    fn resolution(&self) -> Duration {
        Duration::from_micros(1)
    }

    fn now(&self) -> Duration {
        (self.0)().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

/// A monotonic clock that counts from the given instant.
pub(crate) struct Monotonic(pub Instant);

impl HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        // Go's runtime treats a reading of zero as a broken clock.
        u64::try_from(self.0.elapsed().as_nanos()).unwrap_or(u64::MAX).saturating_add(1)
    }
}
