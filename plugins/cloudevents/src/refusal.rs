//! Why a request was not carried out, as its sender hears it.

use std::fmt::Display;

use kubehook_sdk::inbound::Response;
use kubehook_sdk::{Error, Problem};

pub struct Refusal {
    status: u16,
    message: String,
}

impl Refusal {
    pub fn new(status: u16, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn malformed(why: impl Display) -> Self {
        Self::new(400, format_args!("malformed event: {why}"))
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        match problem {
            // The host's message describes the grants and names the settings file. That is for its log alone.
            Problem::Forbidden(_) => Self::new(403, "the plugin may not write this object's status"),
            Problem::NotFound(message) => Self::new(404, message),
            Problem::Conflict(message) => Self::new(409, message),
            Problem::Invalid(message) => Self::new(422, message),
            other => Self::new(503, other),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(if error.is_permanent() { 500 } else { 503 }, error)
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.status).text(&refusal.message)
    }
}
