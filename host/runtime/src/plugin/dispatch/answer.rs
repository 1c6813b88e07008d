//! The call for an HTTP request.

use std::sync::OnceLock;

use kubehook_capabilities::Failure;

use super::Dispatcher;
use super::call::{Call, Failed};
use crate::Refusal;
use crate::door::PendingRequest;

impl Dispatcher {
    /// It is never repeated: whether to try again is up to the sender.
    pub(super) async fn answer(&mut self, task: &str) -> Result<(), Failed> {
        let Some(PendingRequest { request, answer }) = self.links.door.take(task) else { return Ok(()) };
        let response = OnceLock::new();
        let result = self.call(Call::Request(&request, &response), 1).await;
        let refusal =
            if result.as_ref().is_err_and(Failed::is_retried) { Refusal::Unavailable } else { Refusal::Failed };
        answer.send(response.into_inner().ok_or(refusal)).ok();
        result.map_err(|failed| Failed { failure: Failure::Permanent(failed.failure.to_string()), ..failed })
    }
}
