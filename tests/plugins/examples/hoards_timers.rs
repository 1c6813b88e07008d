//! Sets timers without end, and never drops one.

kubehook_test_plugins::in_handler!(|| loop {
    std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(u64::MAX));
});
