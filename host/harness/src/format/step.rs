//! The steps of a test.

use std::fmt;
use std::marker::PhantomData;

use kubehook_capabilities::units::Span;
use kubehook_runtime::CallStep;
use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::expect::Expect;
use super::objects::{Body, Objects, Reference};
use super::stubs::{ClusterReply, Post, Reply, WriteFault};
use super::submit::Submit;

/// One step of a test. Each step waits until the plugin has nothing left to do. The host starts before the first step
/// that is not a `reply`, a `clusterReply` or a `failNextWrite`.
#[derive(JsonSchema)]
#[schemars(rename = "Step", rename_all = "camelCase")]
pub enum Step<S> {
    /// Creates or changes objects, as `kubectl apply --server-side` does. It takes an object, the path of a manifest,
    /// or a list of those. A `status` is written too, by a second write if the kind has a status subresource.
    Apply(Objects),
    /// Merges these fields into an object. A null removes one.
    Patch(Body),
    /// Deletes the object `Kind/namespace/name`, which then waits for its finalizers.
    Delete(Reference),
    /// Sends a request through admission, and stores its object if it is allowed. The settings need `admission`. The
    /// other steps bypass admission.
    Submit(Box<Submit>),
    /// Resyncs every object, as a subscription's period would.
    Resync,
    /// Lets this much virtual time pass, such as `1h`. Every timer, requeue and retry in that time runs.
    Advance(Span),
    /// Replaces these top-level keys of the settings, which reloads the plugin. To change what `configMaps` gives the
    /// plugin, apply the ConfigMap.
    Configure(S),
    /// Reloads the plugin, as saving its module would.
    Reload,
    /// Stops the host, as SIGTERM does. It saves its checkpoint, and is down until `start` or `failover`.
    Stop,
    /// Kills the host, and needs a later `start` or `failover`. Progress is saved a second after it changes, so the
    /// latest calls then repeat. After `advance: 2s`, none does.
    Crash,
    /// Starts a new host from the checkpoint. The plugin's memory, timers and metrics are gone. So is its `state`,
    /// unless its manifest has `durableState`.
    Start,
    /// Stops the host, and starts it again.
    Restart,
    /// Has a standby with synced caches take over from the checkpoint. A host that still runs is stopped first. The
    /// standby loads the plugin just before the leader ends, and gets no event until it takes over.
    Failover,
    /// Makes the cluster forget past changes, as etcd's compaction does. A host that starts later can only compare its
    /// checkpoint with a list. It misses an object that came and went, and its deletes have an unknown final state.
    Compact,
    /// Stops the host's watches from delivering changes, until `restoreWatch`. A host that starts meanwhile has no
    /// history, as after `compact`.
    DropWatch,
    /// Lets the host list again after a backoff of virtual time, and find what it missed.
    RestoreWatch,
    /// Has the cluster refuse the plugin's next write, for this reason. The test fails if no write follows.
    FailNextWrite(WriteFault),
    /// Answers the plugin's next HTTP request. The test fails if the reply is never used. No request reaches the
    /// network, and one with no reply gets an empty 200.
    Reply(Reply),
    /// Answers the plugin's next review, or its next request for a subresource such as a Pod's log.
    ClusterReply(ClusterReply),
    /// Sends the plugin an HTTP request with the right token. The settings need `inbound`.
    Post(Post),
    /// Calls one handler with these arguments and answers, and with no host. `kubehook explain --test` writes these.
    Call(Box<CallStep>),
    /// What must hold now, and what must have happened since the last `expect`.
    Expect(Box<Expect>),
}

const NAMES: &[&str] = &[
    "apply",
    "patch",
    "delete",
    "submit",
    "resync",
    "advance",
    "configure",
    "reload",
    "stop",
    "crash",
    "start",
    "restart",
    "failover",
    "compact",
    "dropWatch",
    "restoreWatch",
    "failNextWrite",
    "reply",
    "clusterReply",
    "post",
    "call",
    "expect",
];

// A derived impl's errors would mention unit variants and mappings, when the user has only misplaced a colon or a dash.
impl<'de, S: Deserialize<'de>> Deserialize<'de> for Step<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ByName(PhantomData))
    }
}

struct ByName<S>(PhantomData<S>);

impl<'de, S: Deserialize<'de>> Visitor<'de> for ByName<S> {
    type Value = Step<S>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `resync` or `advance: 1h`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Step<S>, E> {
        let bare = [
            Step::Resync,
            Step::Reload,
            Step::Stop,
            Step::Crash,
            Step::Start,
            Step::Restart,
            Step::Failover,
            Step::Compact,
            Step::DropWatch,
            Step::RestoreWatch,
        ];
        bare.into_iter().find(|step| step.name() == name).ok_or_else(|| match NAMES.contains(&name) {
            true => E::custom(format!("`{name}` needs a colon and a value")),
            false => E::unknown_variant(name, NAMES),
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step<S>, A::Error> {
        let name: String = map.next_key()?.ok_or_else(|| de::Error::custom("this step is empty"))?;
        let step = match name.as_str() {
            "apply" => Step::Apply(map.next_value()?),
            "patch" => Step::Patch(map.next_value()?),
            "delete" => Step::Delete(map.next_value()?),
            "submit" => Step::Submit(map.next_value()?),
            "advance" => Step::Advance(map.next_value()?),
            "configure" => Step::Configure(map.next_value()?),
            "failNextWrite" => Step::FailNextWrite(map.next_value()?),
            "reply" => Step::Reply(map.next_value()?),
            "clusterReply" => {
                let reply: ClusterReply = map.next_value()?;
                reply.check().map_err(de::Error::custom)?;
                Step::ClusterReply(reply)
            }
            "post" => Step::Post(map.next_value()?),
            "call" => Step::Call(map.next_value()?),
            "expect" => Step::Expect(map.next_value()?),
            _ => {
                self.visit_str::<A::Error>(&name)?;
                return Err(de::Error::custom(format!("`{name}` takes no value; write `- {name}`")));
            }
        };
        match map.next_key::<String>()? {
            None => Ok(step),
            Some(other) => {
                Err(de::Error::custom(format!("a step has one key; indent `{other}`, or give it a `-` of its own")))
            }
        }
    }
}

impl<S> Step<S> {
    /// Whether the step only prepares for a later step, and so can come before the host starts.
    pub fn is_stub(&self) -> bool {
        matches!(self, Self::FailNextWrite(_) | Self::Reply(_) | Self::ClusterReply(_))
    }

    /// Whether the step brings a host back after a `stop` or a `crash`.
    pub fn ends_downtime(&self) -> bool {
        matches!(self, Self::Start | Self::Failover)
    }

    /// Why the step cannot run on a real cluster, if it cannot.
    pub fn needs_memory(&self) -> Option<&'static str> {
        match self {
            Self::Advance(_) => Some("it advances the clock"),
            Self::Reply(Reply { delay: Some(_), .. }) => Some("it delays a reply"),
            Self::Crash => Some("the clock decides which calls repeat after its crash"),
            Self::Call(_) => Some("it gives the answers to its calls"),
            Self::Compact => Some("it compacts the history"),
            Self::DropWatch => Some("it drops the watch"),
            Self::FailNextWrite(_) => Some("it fails a write"),
            Self::Expect(expect) if expect.has_retries() => Some("it expects a failure that is retried by the clock"),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply",
            Self::Patch(_) => "patch",
            Self::Delete(_) => "delete",
            Self::Submit(_) => "submit",
            Self::Resync => "resync",
            Self::Advance(_) => "advance",
            Self::Configure(_) => "configure",
            Self::Reload => "reload",
            Self::Stop => "stop",
            Self::Crash => "crash",
            Self::Start => "start",
            Self::Restart => "restart",
            Self::Failover => "failover",
            Self::Compact => "compact",
            Self::DropWatch => "dropWatch",
            Self::RestoreWatch => "restoreWatch",
            Self::FailNextWrite(_) => "failNextWrite",
            Self::Reply(_) => "reply",
            Self::ClusterReply(_) => "clusterReply",
            Self::Post(_) => "post",
            Self::Call(_) => "call",
            Self::Expect(_) => "expect",
        }
    }
}
