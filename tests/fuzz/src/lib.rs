//! Runs the tests whose names start with `fuzz_`. proptest makes their inputs, and shrinks one that fails.
//!
//! A test runs in rounds, each with the next seed. By default it runs one round with the seed 1. `make fuzz` sets
//! `KUBEHOOK_FUZZ_SEED` and `KUBEHOOK_FUZZ_SECONDS`.

mod edits;

use std::io::Write;
use std::time::{Duration, Instant};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestError, TestRunner};

pub use edits::{Edits, edits};

/// Checks `property` on `cases` inputs in each round.
///
/// # Panics
///
/// With the smallest input that fails, and the command that repeats the failure.
pub fn run<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value) -> TestCaseResult) {
    let name = std::thread::current().name().and_then(|path| path.rsplit(':').next()).unwrap_or("fuzz_").to_owned();
    let duration = Duration::from_secs(setting("KUBEHOOK_FUZZ_SECONDS").unwrap_or(0));
    let first_seed = setting("KUBEHOOK_FUZZ_SEED").unwrap_or(1);
    let started = Instant::now();
    let mut rounds = 0;
    while rounds == 0 || started.elapsed() < duration {
        let seed = first_seed.wrapping_add(rounds);
        let config = Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
        if let Err(failure) = TestRunner::new(Config { max_shrink_iters: 5000, ..config }).run(&inputs, &property) {
            let failure = match failure {
                TestError::Fail(reason, input) => format!("{reason}\nthe smallest input that fails: {input:?}"),
                TestError::Abort(reason) => reason.to_string(),
            };
            panic!("{failure}\nto repeat it: make fuzz ONLY={name} SEED={seed} DURATION=0");
        }
        rounds += 1;
    }
    if !duration.is_zero() {
        // The test harness would hide `eprintln!`.
        writeln!(std::io::stderr(), "{name}: {} inputs", rounds * u64::from(cases)).ok();
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, and is {text:?}")))
}
