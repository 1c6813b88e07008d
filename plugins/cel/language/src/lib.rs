//! The Common Expression Language, as the Kubernetes API server evaluates it.
//!
//! The `cel` crate parses an expression. Evaluation is here, because that crate has neither Kubernetes' libraries, nor
//! its cost limits, nor the error texts that become a policy's message. Types are checked as values meet.
//!
//! The language is that of Kubernetes 1.34: the standard functions and macros, optionals, two-variable comprehensions,
//! and the libraries in `library`. `tests/e2e/cel/differential.rs` compares it with a real API server, and
//! `CEL_OBJECTS=150 CEL_SEED=7 make test ONLY=cel::` runs that comparison at length.

mod compile;
mod cost;
mod error;
mod evaluate;
mod json;
mod library;
mod macros;
mod map;
mod node;
mod value;

pub use self::compile::Program;
pub use self::cost::{EXPRESSION_COST_LIMIT, Meter};
pub use self::error::{CompileError, Error, Outcome};
pub use self::evaluate::Activation;
pub use self::value::Value;
