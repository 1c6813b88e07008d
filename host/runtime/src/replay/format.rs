//! A call as a test file holds it: the step `call`.

use std::collections::BTreeMap;

use kubehook_capabilities::{Operation, User};
use kubehook_cluster::{Kind, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In an object, says that it is partial: `identity` or `without-data`.
pub(super) const PARTIAL: &str = "$partial";

/// One call into the plugin, with the answers that the host gives it.
///
/// A test with a `call` starts no host, retries nothing, and has no other step than `expect`. Its `writes` are all that
/// the plugin asked for, even those that would change nothing. Its `findings` are the last call's, before overrides and
/// waivers.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Call")]
pub struct CallStep {
    /// The handler to call.
    pub(crate) handler: Handler,
    /// The name of the subscription that delivers the event, or of the timer. The default is the kind's plural.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<String>,
    /// The cause of a resync, such as `requeue`. For a delete, `unmatched` or `unsubscribed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<String>,
    /// The number of this attempt. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attempt: Option<u32>,
    /// Whether an add is for an object that existed when the subscription started.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) initial: bool,
    /// Whether the event stands for several changes.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) merged: bool,
    /// Whether the deletion itself was not seen.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) final_state_unknown: bool,
    /// The hexadecimal number from which the id of a resync derives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nonce: Option<String>,
    /// Each date that the plugin reads, in UTC. The clock stays at the last. The default is the previous call's last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) clock: Vec<String>,
    /// The request of a `validate` or a `mutate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<ReviewRequest>,
    /// The object, as the plugin sees it. The default is the previous call's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) object: Option<Value>,
    /// A merge patch of the previous call's object, in place of `object`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) patch: Option<Value>,
    /// For an update, a merge patch that turns the object into its old version. The default is the previous call's object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) old: Option<Value>,
    /// The answers for `init`, from this call on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) init_answers: Vec<AnswerEntry>,
    /// The answers to the call's reads, writes and requests. Those to reads also hold for later calls. With no answer,
    /// a read goes to the test's `objects`, a granted write succeeds, and a request gets an empty 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<AnswerEntry>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Handler {
    #[default]
    Add,
    Update,
    Delete,
    Resync,
    Finalize,
    Validate,
    Mutate,
    Synced,
    Timer,
}

/// An admission request, without its objects.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReviewRequest {
    /// What the request does to its object.
    pub operation: Operation,
    /// The subresource that the request is for, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// Whether the request is a dry run.
    #[serde(default, skip_serializing_if = "is_false")]
    pub dry_run: bool,
    /// Who makes the request.
    #[serde(default)]
    pub user: User,
}

/// The answer to one question. With no key but `to`, the answer is that there is nothing.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Answer")]
pub(crate) struct AnswerEntry {
    /// The question, as `kubehook explain` shows it.
    ///
    /// `get shop/web from services` and `get Service/shop/web` are answered by `object`. `list services namespace=shop`
    /// and `list v1 Service` are answered by `objects` and `next`. `get the state KEY` is answered by `text` or
    /// `base64`. A write such as `apply Service/shop/web` is answered by `object` or `value`.
    /// `POST https://hooks.example.com` is answered by `status`, `headers` and `body`. Any question can be answered by
    /// `error`.
    pub to: String,
    /// The object that is read or written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Value>,
    /// The objects of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<Vec<Value>>,
    /// The token of the list's next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// The text that the key-value store holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// In place of `text` or `body`, bytes in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    /// The status of an HTTP response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The headers of an HTTP response.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The body of an HTTP response. A string is sent as it is, and anything else as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// The answer to a question that no other key fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The reason of a failure, such as `conflict`. With `never`, the call waits until its timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The message of the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A kind that the test's cluster serves without a CustomResourceDefinition.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ServedKind {
    /// The API group and version, such as `example.com/v1`.
    api_version: String,
    /// The kind, such as `Database`.
    kind: String,
    /// The resource's name, such as `databases`.
    plural: String,
    /// Whether the kind's objects are in namespaces.
    namespaced: bool,
}

impl ServedKind {
    pub(crate) fn of(resource: &Resource) -> Self {
        Self {
            api_version: resource.kind.api_version().to_owned(),
            kind: resource.kind.name().to_owned(),
            plural: resource.plural.clone(),
            namespaced: resource.namespaced,
        }
    }

    /// The resource that serves the kind.
    pub fn resource(&self) -> Result<Resource, String> {
        let kind = Kind::new(&self.api_version, &self.kind).map_err(|error| error.to_string())?;
        Ok(Resource { kind, plural: self.plural.clone(), namespaced: self.namespaced })
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}
