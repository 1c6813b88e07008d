//! A plugin's recent calls, which `explain` shows, and which its shadow repeats.

mod feed;
mod past_call;
mod recorder;
mod store;

pub use self::feed::{FeedReceiver, feed};
pub use self::past_call::{Comparison, Difference, Input, Outcome, PastCall, Subject};
pub use self::recorder::CallRecorder;
pub use self::store::History;
