//! Sleeps for an hour in `manifest`.

use kubehook_test_plugins::{at_start, behave, sleep};

at_start!(manifest: sleep, init: behave);
