//! What a plugin did with one object, why it did nothing, and a test that makes those calls again.

mod calls;
mod document;
mod expectation;
mod name;
mod query;
mod standing;
mod test_file;
mod test_settings;
mod test_text;

pub use self::document::{Call, Explanation, LogLine, Read, Request, Standing, Write};
pub use self::query::{DEFAULT_CALLS, ExplainError, Query};
pub use crate::history::{Comparison, Difference};
