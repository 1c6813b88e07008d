//! Stores keys without end.

kubehook_test_plugins::in_handler!(
    || (0_u64..).try_for_each(|key| kubehook_sdk::state::set(&key.to_string(), &"x".repeat(1000)))
);
