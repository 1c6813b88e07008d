//! Sleeps for an hour in `init`.

use kubehook_test_plugins::{at_start, behave, sleep};

at_start!(manifest: behave, init: sleep);
