//! The current findings of all policies on all objects, and the policy reports that mirror them.

mod evaluation;
mod initial;
mod ownership;
mod policy_state;
mod report;
mod reports;
mod store;
#[cfg(test)]
mod tests;
mod waiver_use;
mod writer;

pub use self::evaluation::{Evaluation, PolicyResult};
pub use self::initial::InitialEvaluation;
pub use self::reports::{ReportApi, ReportOptions, Reports};
pub use self::store::{FindingOwner, FindingsSink, FindingsStore, PolicyId};
pub use self::writer::ReportWriter;
