//! Allocates without end.

kubehook_test_plugins::in_handler!(|| loop {
    std::hint::black_box(vec![1_u8; 1 << 20].leak());
});
