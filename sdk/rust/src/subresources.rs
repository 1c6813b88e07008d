//! Subresources and reviews. Each function needs its verb in a grant with that `subresource`.
//!
//! To patch one, use [`WriteOptions::subresource`]. An answer that does not fit `T` is a permanent error.
//!
//! ```no_run
//! # use kubehook_sdk::prelude::*;
//! # fn drain(event: &Event, pod: &Object) -> Result<()> {
//! match subresources::evict(&pod.key()) {
//!     Err(Problem::Conflict(_)) => event.requeue_after(std::time::Duration::from_secs(5)),
//!     other => other?,
//! }
//! # Ok(()) }
//! ```

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::bindings::kubehook::plugin::subresources;
use crate::json::{decode_object, encode};
use crate::{Key, Problem, Result, Target, WriteOptions, cluster};

/// Reads a subresource, such as `scale`. It needs `get`.
pub fn get<T: DeserializeOwned>(target: &Target, subresource: &str) -> Result<T> {
    decode_object(&subresources::get(&target.to_wit(), subresource).map_err(Problem::from)?, subresource)
}

/// Posts to a subresource, such as `binding`, and returns the answer. It needs `create`.
pub fn create<T: DeserializeOwned>(target: &Target, subresource: &str, body: &impl Serialize) -> Result<T> {
    WriteOptions::new().create_subresource(target, subresource, body)
}

/// Replaces a subresource, such as `approval`, and returns the answer. It needs `update`.
pub fn update<T: DeserializeOwned>(target: &Target, subresource: &str, body: &impl Serialize) -> Result<T> {
    WriteOptions::new().update_subresource(target, subresource, body)
}

/// Sends a review, such as a SubjectAccessReview, and returns it with its `status`. It needs `create` on that kind.
pub fn review<T: DeserializeOwned>(review: &impl Serialize) -> Result<T> {
    let review = encode(review)?;
    decode_object(&cluster::write(|| subresources::review(&review))?, "the review")
}

/// Sets a workload's number of replicas. It needs `patch` on `scale`.
pub fn scale(workload: &Target, replicas: u32) -> Result<(), Problem> {
    let patch = json!({ "spec": { "replicas": replicas } });
    WriteOptions::new().subresource("scale").merge_patch(workload, &patch).map(drop)
}

/// Evicts a Pod. A PodDisruptionBudget refuses with [`Problem::Conflict`]. It needs `create` on `eviction`.
pub fn evict(pod: &Key) -> Result<(), Problem> {
    WriteOptions::new().evict(pod)
}

/// Issues a token for a ServiceAccount. It needs `create` on `token`.
///
/// `spec` is that of a TokenRequest, with `audiences` or `expirationSeconds`. It may be `{}`.
pub fn token(service_account: &Key, spec: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Request<S> {
        spec: S,
    }
    #[derive(Deserialize)]
    struct Answer {
        status: Status,
    }
    #[derive(Deserialize)]
    struct Status {
        token: String,
    }
    let target = Target::new("v1", "ServiceAccount", service_account.clone());
    Ok(create::<Answer>(&target, "token", &Request { spec })?.status.token)
}

impl WriteOptions {
    /// [`create`] with these options.
    pub fn create_subresource<T: DeserializeOwned>(
        &self,
        target: &Target,
        subresource: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = encode(body)?;
        let answer = self.send(|options| subresources::create(&target.to_wit(), subresource, &body, options))?;
        decode_object(&answer, subresource)
    }

    /// [`update`] with these options.
    pub fn update_subresource<T: DeserializeOwned>(
        &self,
        target: &Target,
        subresource: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = encode(body)?;
        let answer = self.send(|options| subresources::update(&target.to_wit(), subresource, &body, options))?;
        decode_object(&answer, subresource)
    }

    /// [`evict`] with these options.
    pub fn evict(&self, pod: &Key) -> Result<(), Problem> {
        let target = Target::new("v1", "Pod", pod.clone());
        self.send(|options| subresources::create(&target.to_wit(), "eviction", "{}", options)).map(drop)
    }
}

/// Reads the end of a Pod's log. It needs `get` on `log`.
pub fn read_log(pod: &Key, options: &LogOptions) -> Result<PodLog, Problem> {
    let log = subresources::read_log(&pod.to_wit(), &encode(&options.0)?)?;
    Ok(PodLog { text: log.text, truncated: log.truncated })
}

/// The end of a container's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodLog {
    /// The lines. Bytes that are not UTF-8 are replaced.
    pub text: String,
    /// Whether the text was cut off at its limit in bytes, so that the newest lines are missing.
    pub truncated: bool,
}

/// Which part of a Pod's log to read.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LogOptions(Map<String, Value>);

impl LogOptions {
    /// The last 1000 lines of the Pod's only container, up to 1 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// The log of this container. A Pod with several needs it.
    pub fn container(self, name: &str) -> Self {
        self.with("container", name)
    }

    /// This many of the last lines.
    pub fn tail_lines(self, lines: u32) -> Self {
        self.with("tailLines", lines)
    }

    /// Only lines that are newer than this, in whole seconds.
    pub fn since(self, age: Duration) -> Self {
        self.with("sinceSeconds", age.as_secs())
    }

    /// The log of the container's previous run.
    pub fn previous(self) -> Self {
        self.with("previous", true)
    }

    /// Starts each line with its time.
    pub fn timestamps(self) -> Self {
        self.with("timestamps", true)
    }

    /// At most this many bytes, up to 1 MiB.
    pub fn limit_bytes(self, bytes: u32) -> Self {
        self.with("limitBytes", bytes)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }
}
