//! Panics, in the middle of a line of output.

kubehook_test_plugins::in_handler!(|| {
    print!("half a line");
    std::io::Write::flush(&mut std::io::stdout())?;
    panic!("the sky is falling")
});
