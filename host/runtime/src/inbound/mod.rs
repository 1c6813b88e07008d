//! Queues HTTP requests for plugins. The listener that receives them is in `kubehook-ops`.

mod endpoint;
mod refusal;

pub use self::endpoint::{InboundEndpoint, InboundEndpoints, PendingRequest, RequestPermit, RequestPolicy};
pub use self::refusal::Refusal;
