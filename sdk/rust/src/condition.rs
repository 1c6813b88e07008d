use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// An entry of `status.conditions`. [`cluster::set_condition`](crate::cluster::set_condition) writes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// Such as `Ready`.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why it has that status, in one word such as `PodsPending`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why it has that status, for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The generation of the object that it describes. The host sets it, for a custom resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<u64>,
    /// When the status last changed, in RFC 3339. The host sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}

impl Condition {
    /// A condition whose status is `True` or `False`.
    pub fn new(r#type: &str, is_true: bool, reason: &str) -> Self {
        Self {
            r#type: r#type.to_owned(),
            status: if is_true { "True" } else { "False" }.to_owned(),
            reason: Some(reason.to_owned()),
            message: None,
            observed_generation: None,
            last_transition_time: None,
        }
    }

    /// Sets the message.
    #[must_use]
    pub fn message(self, message: impl Display) -> Self {
        Self { message: Some(message.to_string()), ..self }
    }

    /// Whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}
