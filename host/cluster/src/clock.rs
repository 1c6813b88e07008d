//! Time and randomness as one injected value, so that tests can control both.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

/// The date, elapsed time and jitter.
///
/// Elapsed time is tokio's, so a paused runtime makes every wait virtual. With
/// [`Clock::simulated`] the date follows that time too, and jitter repeats from run to run.
#[derive(Clone, Debug)]
pub struct Clock {
    origin: Option<(SystemTime, Instant)>,
    random: Arc<Randomness>,
}

#[derive(Debug, Default)]
struct Randomness {
    jitter: Mutex<fastrand::Rng>,
    /// Nonces have a generator of their own, so that drawing one does not change the jitter.
    nonces: Mutex<fastrand::Rng>,
}

impl Clock {
    /// The machine's date, and jitter that differs in every process.
    pub fn system() -> Self {
        Self { origin: None, random: Arc::default() }
    }

    /// A clock that reads `date` now, and draws its jitter from `seed`.
    pub fn simulated(date: SystemTime, seed: u64) -> Self {
        let seeded = || Mutex::new(fastrand::Rng::with_seed(seed));
        let random = Randomness { jitter: seeded(), nonces: seeded() };
        Self { origin: Some((date, Instant::now())), random: Arc::new(random) }
    }

    /// Monotonic time.
    pub fn now(&self) -> Instant {
        Instant::now()
    }

    /// The date and time of day.
    pub fn date(&self) -> SystemTime {
        self.origin.map_or_else(SystemTime::now, |(date, start)| date + start.elapsed())
    }

    /// The date as Kubernetes writes it.
    pub fn timestamp(&self) -> String {
        humantime::format_rfc3339_seconds(self.date()).to_string()
    }

    /// A new seed for other randomness, if the clock is simulated.
    pub fn draw_seed(&self) -> Option<u64> {
        self.origin.map(|_| self.random.jitter.lock().u64(..))
    }

    /// A random number that is unlikely to be drawn twice.
    pub fn nonce(&self) -> u64 {
        self.random.nonces.lock().u64(..)
    }

    /// Waits for `duration`.
    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    /// A random duration between half of `duration` and all of it.
    pub fn jitter(&self, duration: Duration) -> Duration {
        duration.mul_f64(0.5 + self.random.jitter.lock().f64() / 2.0)
    }
}
