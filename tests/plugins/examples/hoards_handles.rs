//! Opens stdout again and again, and never closes it.

kubehook_test_plugins::in_handler!(|| loop {
    std::mem::forget(wasip2::cli::stdout::get_stdout());
});
