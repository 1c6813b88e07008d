//! What one call asked of the host, and what it was told.
//!
//! Every host function whose answer depends on the world outside the instance is a [`Step`]. A call that is given the
//! steps of another as its [`Script`] is a replay: it gets their answers, and sends nothing.
//! A shadow gets the steps before they are redacted.

mod answer;
mod recorder;
mod redact;
mod script;
mod step;

pub(crate) use self::answer::Recordable;
pub use self::answer::{Answer, Reply};
pub(crate) use self::recorder::{OpenStep, Recorder};
pub use self::script::Script;
pub use self::step::{AnsweredBy, Sent, SentRequest, SentWrite, Step, StoredChange, Topic, Transcript};
