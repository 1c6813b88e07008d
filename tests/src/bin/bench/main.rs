//! `make bench`: how long things take, each beside a peer in the same run. See `docs/performance.md`.

mod check;
mod harness;
mod timing;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None => harness::run().and_then(|()| check::run()),
        Some("test") => harness::run(),
        Some("check") => check::run(),
        Some(other) => bail!("there is no part {other:?}, only test and check"),
    }
}
