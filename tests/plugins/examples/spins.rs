//! Never returns from a handler.

kubehook_test_plugins::in_handler!(|| {
    kubehook_test_plugins::spin();
    Ok(())
});
