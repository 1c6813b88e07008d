//! Never returns from `init`.

use kubehook_test_plugins::{at_start, behave, spin};

at_start!(manifest: behave, init: spin);
