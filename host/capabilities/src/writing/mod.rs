//! The way of every write that a plugin makes: pin it, check it, pace it, send it, and note it.

mod authorize;
mod notes;
mod write_tracker;

use std::sync::Arc;

use kubehook_cluster::{Action, Decoder, Kind, Object, ObjectKey, Projection, Reason, SourceError, Write};
use serde::Deserialize;
use serde_json::json;
use tracing::Level;

use self::authorize::authorize;
pub use self::notes::Note;
pub use self::write_tracker::{Echo, WriteTracker};
use crate::grants::{Subresource, Verb};
use crate::interfaces::{Call, Host};
use crate::problem::Problem;
use crate::{TraceEvent, dry_run};

/// The most that an API server takes.
const MAX_MANAGER_BYTES: usize = 128;

/// A write as a plugin asks for it. The key's name is empty in a create by `generateName`.
pub struct Request {
    pub kind: Kind,
    pub key: ObjectKey,
    pub action: Action,
    pub options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    uid: Option<String>,
    resource_version: Option<String>,
    subresource: Option<Subresource>,
    pub force: Option<bool>,
    pub orphan: bool,
}

impl Host {
    pub async fn perform(&mut self, mut request: Request) -> Result<Option<Object>, Problem> {
        self.check_started()?;
        self.pin(&mut request)?;
        authorize(&self.context.authorizer, &request).map_err(Problem::forbidden)?;
        let Request { kind, key, action, options } = request;
        let resource = self.locate(&kind, key.namespace()).await?;
        let may_read = self.context.authorizer.allows(Verb::Get, &kind, None, &key);

        let manager = format!("kubehook/{}", self.context.logger.plugin);
        let mut write = Write::new(resource, key, action, &manager[..manager.floor_char_boundary(MAX_MANAGER_BYTES)]);
        (write.status, write.uid, write.version) =
            (options.subresource.is_some(), options.uid, options.resource_version);
        write.check_shape()?;
        let depth = self.pace(&write).await?;
        let sent = match self.context.authorizer.is_dry_run() {
            true => self.dry_run(&mut write).await,
            false => self.send(&write, depth).await,
        };
        match sent {
            Ok(written) if may_read => Ok(written),
            Ok(written) => written.as_ref().map(identity_of).transpose(),
            Err(error) => Err(refused(&write, error, may_read)),
        }
    }

    /// A write to the call's own object carries its UID, or an apply would bring it back after a delete.
    fn pin(&self, request: &mut Request) -> Result<(), Problem> {
        let Request { kind, key, action, options } = request;
        match (&self.call, action) {
            (_, Action::Delete { .. }) if options.subresource.is_some() => {
                return Err(Problem::invalid("a subresource cannot be deleted"));
            }
            (_, Action::Create(_)) => {}
            (Call::Event(event), _) if event.object.key() == key && event.object.kind().same_objects(kind) => {
                options.uid.get_or_insert_with(|| event.object.uid().to_owned());
            }
            _ => {}
        }
        // To an API server an empty UID is none, and would let an apply create without a grant for that.
        options.uid.take_if(|uid| uid.is_empty());
        Ok(())
    }

    /// The write of the plugin's own that led to the running call, if one did.
    pub fn echo(&self) -> Option<Echo> {
        match &self.call {
            Call::Event(event) => self.context.plugin_state.write_tracker.lock().echo_of(event),
            _ => None,
        }
    }

    /// Waits for the plugin's turn, and returns how many of its own writes led to this one.
    async fn pace(&mut self, write: &Write) -> Result<u32, Problem> {
        let (clock, write_tracker) = (self.context.informers.clock(), &self.context.plugin_state.write_tracker);
        let echo = self.echo();
        if let Some(wait) = echo.and_then(|echo| echo.wait(clock.now())) {
            let message = format!(
                "may not {write} for another {wait:.0?}: its writes keep triggering it\n\
                 write only when something differs, or give the subscription `changes`"
            );
            self.log.write(Level::WARN, &message);
            self.context.logger.trace(TraceEvent::Throttled);
            self.effects.retry_after = wait;
            return Err(Problem { reason: "throttled", message, detail: None });
        }
        let wait = write_tracker.lock().take_turn(clock.now(), self.context.writes_per_second);
        if !wait.is_zero() {
            clock.sleep(wait).await;
        }
        Ok(match (echo, &self.call) {
            (Some(echo), Call::Event(event)) => {
                self.context.plugin_state.write_tracker.lock().depth_of(write, event, echo)
            }
            _ => 0,
        })
    }

    async fn send(&mut self, write: &Write, depth: u32) -> Result<Option<Object>, SourceError> {
        let (plugin_state, clock) = (&self.context.plugin_state, self.context.informers.clock());
        let holders = plugin_state.caches.holding(&write.resource.kind, &write.key);
        let reached = holders.iter().filter_map(kubehook_informer::Informer::version).collect::<Vec<_>>();
        // If the call times out here, the write may still have been made.
        plugin_state.write_tracker.lock().sending(write, clock.now(), &plugin_state.caches);
        let written = self.context.writer.write(write).await?;
        let has_changed = plugin_state.write_tracker.lock().sent(write, written.as_ref(), &reached, depth, clock.now());
        if has_changed {
            self.effects.written.extend(written.clone());
        }
        Ok(written)
    }

    async fn dry_run(&mut self, write: &mut Write) -> Result<Option<Object>, SourceError> {
        let writer = &self.context.writer;
        write.dry_run = true;
        let before = match write.action {
            Action::Create(_) | Action::Delete { .. } => None,
            _ => match writer.write(&write.as_peek()).await {
                Err(error) if error.reason == Reason::NotFound => None,
                other => other?,
            },
        };
        let after = writer.write(write).await?;
        if let Some(report) = dry_run::describe_write(write, before.as_ref(), after.as_ref(), &self.context.logger) {
            self.reports.add(&report);
        }
        Ok(after)
    }
}

/// All that a plugin learns of an object that it may write and not read.
fn identity_of(object: &Object) -> Result<Object, Problem> {
    let key = object.key();
    let mut metadata = json!({"name": key.name(), "uid": object.uid(), "resourceVersion": object.version()});
    if let Some(namespace) = key.namespace() {
        metadata["namespace"] = namespace.into();
    }
    let mut decoder = Decoder::new(Arc::clone(object.resource()), Projection::default());
    decoder.decode(&json!({"metadata": metadata}).to_string()).map_err(Problem::unavailable)
}

/// A server's message can quote the object, so without `get` only the operator sees it.
fn refused(write: &Write, error: SourceError, may_read: bool) -> Problem {
    let Problem { reason, message, .. } = error.into();
    let message = format!("cannot {write}: {message}");
    match may_read {
        true => Problem { reason, message, detail: None },
        false => Problem { reason, message: format!("cannot {write}: {reason}"), detail: Some(message) },
    }
}
