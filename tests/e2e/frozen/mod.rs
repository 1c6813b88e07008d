//! What users built and stored with the first release still works. See `tests/frozen/README.md`.

mod plugins;
mod rust_names;
mod wit;

use std::path::PathBuf;

use kubehook_tests::in_repository;

fn frozen(path: &str) -> PathBuf {
    in_repository("tests/frozen").join(path)
}
