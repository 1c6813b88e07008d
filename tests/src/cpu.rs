//! A process's CPU clock, which is finer than the steps of 10 ms in `/proc`.

use std::io;
use std::process::Child;

/// The user and system time of all of a process's threads. It needs Linux.
#[cfg(target_os = "linux")]
pub fn cpu_seconds(child: &Child) -> io::Result<f64> {
    let (pid, mut clock, mut time) = (child.id().cast_signed(), 0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    #[expect(unsafe_code, reason = "rustix has no wrapper")]
    // SAFETY: each call writes one value, to a local of the right type.
    let is_read =
        unsafe { libc::clock_getcpuclockid(pid, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0 };
    let seconds = is_read.then_some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9);
    seconds.ok_or_else(|| io::Error::other(format!("cannot read the CPU clock of process {pid}")))
}

/// It needs Linux.
#[cfg(not(target_os = "linux"))]
pub fn cpu_seconds(_: &Child) -> io::Result<f64> {
    Err(io::Error::other("measuring another process needs Linux"))
}
