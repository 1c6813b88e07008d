//! The three times of an election.

use std::time::Duration;

/// client-go waits up to this many further retry periods between two tries.
const JITTER: f64 = 1.2;
const LONGEST_LEASE: Duration = Duration::from_secs(3600);

/// Times that are in an order that is safe.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTimes {
    pub(super) duration: Duration,
    pub(super) renew_deadline: Duration,
    pub(super) retry_period: Duration,
}

impl LeaseTimes {
    /// How long a standby waits for a silent leader, how long that leader goes on, and how often both try.
    pub fn new(duration: Duration, renew_deadline: Duration, retry_period: Duration) -> Result<Self, &'static str> {
        match () {
            () if duration.subsec_nanos() > 0 || duration > LONGEST_LEASE => {
                Err("the lease duration must be whole seconds, and at most 1h")
            }
            () if renew_deadline >= duration => Err("the renew deadline must be shorter than the lease duration"),
            () if retry_period.is_zero() || renew_deadline.div_f64(JITTER) <= retry_period => {
                Err("the retry period must be above zero, and 1.2 times it below the renew deadline")
            }
            () => Ok(Self { duration, renew_deadline, retry_period }),
        }
    }

    pub(super) fn jittered_retry(self) -> Duration {
        self.retry_period.mul_f64(1.0 + JITTER * fastrand::f64())
    }

    /// For one attempt, so that a connection that hangs leaves time for another.
    pub(super) fn attempt_timeout(self) -> Duration {
        self.renew_deadline / 2
    }
}
