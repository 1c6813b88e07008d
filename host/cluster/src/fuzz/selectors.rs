//! A selector is sent to the API server and saved as text, so that text must mean the same.
//!
//! `tests/e2e/selectors.rs` compares selectors with the API server's.

use kubehook_fuzz::{edits, run};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{FieldSelector, LabelSelector};

#[rustfmt::skip]
const TOKENS: &[&[u8]] = &[
    b",", b"=", b"==", b"!=", b"!", b"(", b")", b" in ", b" notin ", b">", b"<", b" ", b"\t", b"\\", b"\\,", b"\\=", b"/", b".",
    b"-", b"+", b"0", b"in", b"\xc2\xa0", b"\xc3\xa9",
];
const TERMS: &[&str] = &["a", "!a", "a=b", "a.io/b!=", "a in (b,c)", "a notin (,b)", "a>1", "a<10", r"a.b==c\,d\\"];

#[test]
fn fuzz_selector_round_trip() {
    let texts = (prop::collection::vec(select(TERMS), 0..3), edits(TOKENS));
    run(10_000, texts.prop_map(|(terms, edits)| edits.apply_to_text(&terms.join(","))), |text| {
        if let Ok(selector) = text.parse::<LabelSelector>() {
            prop_assert_eq!(selector.to_string().parse(), Ok(selector));
        }
        if let Ok(selector) = text.parse::<FieldSelector>() {
            prop_assert_eq!(selector.to_string().parse(), Ok(selector));
        }
        Ok(())
    });
}
