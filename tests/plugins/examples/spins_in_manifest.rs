//! Never returns from `manifest`.

use kubehook_test_plugins::{at_start, behave, spin};

at_start!(manifest: spin, init: behave);
