//! Logs long lines, and writes to stderr, far more than a call may.

kubehook_test_plugins::in_handler!(|| {
    (0..5000).for_each(|_| kubehook_sdk::log::info("x".repeat(20_000)));
    (0..100_000).for_each(|line| eprintln!("{line}"));
    Ok(())
});
