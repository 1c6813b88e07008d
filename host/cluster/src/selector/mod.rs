//! Label and field selectors, in kubectl's syntax.
//!
//! Both keep their terms in a canonical order, so two spellings of one selector are equal and share
//! a watch.

mod field;
mod label;

pub use field::FieldSelector;
pub use label::{LabelExpression, LabelSelector};

use std::fmt;

fn write_terms(f: &mut fmt::Formatter<'_>, terms: impl IntoIterator<Item = impl fmt::Display>) -> fmt::Result {
    let terms: Vec<String> = terms.into_iter().map(|term| term.to_string()).collect();
    f.write_str(&terms.join(","))
}
