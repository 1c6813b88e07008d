//! The Common Expression Language, as the Kubernetes API server evaluates it.
//!
//! The `cel` crate parses an expression. Evaluation is here, because that crate has neither Kubernetes' libraries, nor
//! its cost limits, nor the error texts that become a policy's message. Types are checked as values meet.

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
