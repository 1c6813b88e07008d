//! Prints in one call without end.

kubehook_test_plugins::in_handler!(|| {
    let line = "x".repeat(1 << 20);
    loop {
        println!("{line}");
    }
});
