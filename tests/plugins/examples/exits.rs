//! Ends its process, as a program would.

kubehook_test_plugins::in_handler!(|| std::process::exit(3));
