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

/// One thing that happens, or is expected. The next step waits until the plugin has settled.
#[derive(JsonSchema)]
#[schemars(rename = "Step", rename_all = "camelCase")]
pub enum Step<S> {
    /// Creates or changes objects, as `kubectl apply --server-side` does, and sets their status.
    Apply(Objects),
    /// Merges these fields into an object. A null removes one.
    Patch(Body),
    /// Deletes an object.
    Delete(Reference),
    /// Sends a request through admission, and stores its object if it is allowed. The settings need `admission`.
    Submit(Box<Submit>),
    /// Resyncs every object, as a subscription's period would.
    Resync,
    /// Lets this much virtual time pass.
    Advance(Span),
    /// Replaces these keys of the settings, which reloads the plugin.
    Configure(S),
    /// Reloads the plugin, as saving its module would.
    Reload,
    /// Stops the host, as SIGTERM does. It saves its checkpoint, and is down until `start` or `failover`.
    Stop,
    /// Kills the host, which is down until `start` or `failover`. The calls that it has not saved then repeat.
    Crash,
    /// Starts the host again, from its checkpoint.
    Start,
    /// Stops the host, and starts it again.
    Restart,
    /// A synced standby takes over from the checkpoint. A host that still runs is stopped first.
    Failover,
    /// The cluster forgets past changes, so a host that starts can only compare its checkpoint with a list.
    Compact,
    /// From here on the host's watches deliver no change.
    DropWatch,
    /// The host lists again, and finds what it missed.
    RestoreWatch,
    /// The cluster refuses the plugin's next write.
    FailNextWrite(WriteFault),
    /// Answers the plugin's next HTTP request. Any other gets an empty 200.
    Reply(Reply),
    /// Answers the plugin's next review, or its next request for a subresource such as a Pod's log.
    ClusterReply(ClusterReply),
    /// Hands the plugin an HTTP request. Its settings need `inbound`.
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
