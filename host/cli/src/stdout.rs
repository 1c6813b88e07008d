//! Writes a command's results to stdout.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, poll};

use crate::logging::progress;

/// The process's stdout. On a terminal it hides the progress line while it writes.
pub struct Stdout {
    is_terminal: bool,
}

impl Stdout {
    pub fn open() -> Self {
        Self { is_terminal: io::stdout().is_terminal() }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stdout().write_all(bytes).map(|()| bytes.len());
        if self.is_terminal { progress::above(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Prints `text`. A closed pipe, as with `| head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    try_print(text).map(drop)
}

/// Like [`print()`], and says whether there still is a reader.
pub fn try_print(text: &str) -> Result<bool> {
    match Stdout::open().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("cannot write to stdout: {error}"),
        written => Ok(written.is_ok()),
    }
}

/// Blocks until the reader has gone, which a command with nothing to write would not otherwise learn.
pub fn block_until_closed() {
    // With no events asked for, only an error or a hang-up is reported.
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    while !watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
        if poll(&mut watched, None).is_ok() && watched[0].revents().contains(PollFlags::NVAL) {
            // macOS cannot poll a device.
            std::thread::park();
        }
    }
}
