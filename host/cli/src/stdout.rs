//! A command's results.

use std::io::{self, Write};

use anyhow::{Result, bail};

/// A reader that has what it wanted, as with `| head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("cannot write to stdout: {error}"),
        _ => Ok(()),
    }
}
