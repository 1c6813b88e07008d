//! The lease duration, renew deadline and retry period of leader election.

use std::time::Duration;

/// client-go waits up to this many further retry periods between two tries.
const JITTER: f64 = 1.2;
const MAX_LEASE_DURATION: Duration = Duration::from_secs(3600);
const MAX_HEAD_START: Duration = Duration::from_secs(15);

/// Election timings that have been checked, so that two hosts never lead at once.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTimes {
    pub(super) duration: Duration,
    pub(super) renew_deadline: Duration,
    pub(super) retry_period: Duration,
}

impl LeaseTimes {
    /// A standby waits `duration` for a silent leader. That leader stops after `renew_deadline` without a renewal.
    /// Both try every `retry_period`.
    pub fn new(duration: Duration, renew_deadline: Duration, retry_period: Duration) -> Result<Self, &'static str> {
        if duration.subsec_nanos() > 0 || duration > MAX_LEASE_DURATION {
            return Err("the lease duration must be whole seconds, and at most 1h");
        }
        if renew_deadline >= duration {
            return Err("the renew deadline must be shorter than the lease duration");
        }
        if retry_period.is_zero() || renew_deadline.div_f64(JITTER) <= retry_period {
            return Err("the retry period must be above zero, and 1.2 times it below the renew deadline");
        }
        Ok(Self { duration, renew_deadline, retry_period })
    }

    pub(super) fn jittered_retry(self) -> Duration {
        self.retry_period.mul_f64(1.0 + JITTER * fastrand::f64())
    }

    /// How long a candidate that is not ready leaves a free Lease to the others. They try sooner than that.
    pub(super) fn head_start(self) -> Duration {
        self.retry_period.mul_f64(1.5 + JITTER).min(MAX_HEAD_START)
    }

    /// The time limit of one attempt. It leaves time for a second attempt if a connection hangs.
    pub(super) fn attempt_timeout(self) -> Duration {
        self.renew_deadline / 2
    }
}
