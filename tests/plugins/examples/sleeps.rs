//! Sleeps for an hour in a handler.

kubehook_test_plugins::in_handler!(|| {
    kubehook_test_plugins::sleep();
    Ok(())
});
