//! Calls itself without end, in frames that use none of its own memory.

use std::sync::OnceLock;

/// Hides the recursion from the optimiser.
static NEXT: OnceLock<fn(u32) -> u32> = OnceLock::new();

fn descend(depth: u32) -> u32 {
    NEXT.get().map_or(0, |next| next(depth + 1) ^ depth)
}

kubehook_test_plugins::in_handler!(|| {
    NEXT.get_or_init(|| std::hint::black_box(descend));
    println!("{}", descend(0));
    Ok(())
});
