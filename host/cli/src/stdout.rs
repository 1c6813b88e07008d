//! A command's results.

use std::io::{self, Write};

use anyhow::{Result, bail};

/// A reader that has what it wanted, as with `| head`, is no error.
pub fn print(text: &str) -> Result<()> {
    offer(text).map(drop)
}

/// Like [`print()`], and says whether there still is a reader.
pub fn offer(text: &str) -> Result<bool> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("cannot write to stdout: {error}"),
        written => Ok(written.is_ok()),
    }
}

/// Blocks until the reader has gone, which a command with nothing to write would not otherwise learn.
pub fn block_until_closed() {
    // With no events asked for, only an error or a hang-up is reported.
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    while stdout.revents & (libc::POLLERR | libc::POLLHUP) == 0 {
        #[expect(unsafe_code, reason = "std has no poll")]
        // SAFETY: the pointer is to one `pollfd`, which outlives the call.
        let ready = unsafe { libc::poll(&raw mut stdout, 1, -1) };
        if ready > 0 && stdout.revents & libc::POLLNVAL != 0 {
            // macOS cannot poll a device.
            std::thread::park();
        }
    }
}
