//! The one path of every write that a plugin makes: add a UID precondition, authorize, throttle, send and track.

mod authorize;
mod event_recorder;

use std::sync::Arc;

use kubehook_cluster::{Action, Kind, Object, ObjectKey, Reason, SourceError, Write};
use serde::Deserialize;
use tracing::Level;

use self::authorize::authorize;
use crate::grants::{Subresource, Verb};
use crate::host_state::{CallKind, HostState};
use crate::problem::Problem;
use crate::write_tracker::OwnWrite;
use crate::{TraceEvent, dry_run};

/// The longest field manager that an API server accepts.
const MAX_MANAGER_BYTES: usize = 128;

/// A write as a plugin asks for it. The key's name is empty in a create by `generateName`.
pub struct WriteRequest {
    pub kind: Kind,
    pub key: ObjectKey,
    pub action: Action,
    pub options: WriteOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WriteOptions {
    uid: Option<String>,
    resource_version: Option<String>,
    subresource: Option<Subresource>,
    pub force: Option<bool>,
    pub orphan: bool,
}

impl HostState {
    pub async fn perform_write(&mut self, mut request: WriteRequest) -> Result<Option<Object>, Problem> {
        self.check_setup_is_over()?;
        self.add_uid_precondition(&mut request)?;
        authorize(&self.context.authorizer, &request).map_err(Problem::forbidden)?;
        let WriteRequest { kind, key, action, options } = request;
        let resource = self.resolve_scoped(&kind, key.namespace()).await?;
        let may_read = self.context.authorizer.allows(Verb::Get, &kind, None, &key);

        let manager = format!("kubehook/{}", self.context.logger.plugin);
        let mut write = Write::new(resource, key, action, &manager[..manager.floor_char_boundary(MAX_MANAGER_BYTES)]);
        write.status = options.subresource.is_some();
        write.uid = options.uid;
        write.version = options.resource_version;
        let logger = self.context.logger.clone();
        write.mask = Some(Arc::new(move |text| logger.masked(text).into_owned()));
        write.check_shape()?;
        let depth = self.throttle(&write).await?;
        let result = match self.context.authorizer.is_dry_run() {
            true => self.dry_run(&mut write).await,
            false => self.send_write(&write, depth).await,
        };
        match result {
            Ok(written) if may_read => Ok(written),
            Ok(written) => Ok(written.as_ref().map(Object::to_identity)),
            Err(error) => Err(write_failed(&write, error, may_read)),
        }
    }

    /// Gives a write to the call's own object that object's UID. Otherwise an apply would recreate it after a delete.
    fn add_uid_precondition(&self, request: &mut WriteRequest) -> Result<(), Problem> {
        let WriteRequest { kind, key, action, options } = request;
        match (&self.call, action) {
            (_, Action::Delete { .. }) if options.subresource.is_some() => {
                return Err(Problem::invalid("a subresource cannot be deleted"));
            }
            (_, Action::Create(_)) => {}
            (CallKind::Event(event), _) if event.object.key() == key && event.object.kind().same_objects(kind) => {
                options.uid.get_or_insert_with(|| event.object.uid().to_owned());
            }
            _ => {}
        }
        // To an API server an empty UID is none, and would let an apply create without a grant for that.
        options.uid.take_if(|uid| uid.is_empty());
        Ok(())
    }

    /// Returns the write of this plugin or another that triggered the running call, if one did.
    pub fn trigger(&self) -> Option<OwnWrite> {
        let CallKind::Event(event) = &self.call else { return None };
        let plugin_state = &self.context.plugin_state;
        let own = plugin_state.write_tracker.lock().own_write_behind(event);
        own.or_else(|| plugin_state.host_writes.write_behind(event))
    }

    /// Refuses a write in a loop, and waits for the rate limit. Returns how many writes in a row led to this one.
    async fn throttle(&mut self, write: &Write) -> Result<u32, Problem> {
        let clock = self.context.informers.clock();
        let write_tracker = &self.context.plugin_state.write_tracker;
        let trigger = self.trigger();
        if let Some(wait) = trigger.and_then(|trigger| trigger.loop_delay(clock.now())) {
            let message = format!(
                "may not {write} for another {wait:.0?}: its writes keep triggering it, directly or through another plugin\n\
                 write only when something differs, or give the subscription `changes`"
            );
            self.log.write(Level::WARN, &message);
            self.context.logger.trace(TraceEvent::Throttled);
            return Err(Problem { reason: "throttled", message, detail: None, retry_after: wait });
        }
        let wait = write_tracker.lock().reserve_write(clock.now(), self.context.writes_per_second);
        if !wait.is_zero() {
            clock.sleep(wait).await;
        }
        Ok(match (trigger, &self.call) {
            (Some(trigger), CallKind::Event(event)) => write_tracker.lock().depth_of(write, event, trigger),
            _ => 0,
        })
    }

    async fn send_write(&mut self, write: &Write, depth: u32) -> Result<Option<Object>, SourceError> {
        let plugin_state = &self.context.plugin_state;
        let clock = self.context.informers.clock();
        let informers = plugin_state.caches.informers_for(&write.resource.kind, &write.key);
        let cache_versions = informers.iter().filter_map(kubehook_informer::Informer::version).collect::<Vec<_>>();
        // If the call times out here, the write may still have been made.
        plugin_state.write_tracker.lock().before_write(write, clock.now(), &plugin_state.caches);
        let in_flight = plugin_state.host_writes.begin(write, depth, clock.now());
        let written = self.context.writer.write(write).await?;
        let has_changed =
            plugin_state.write_tracker.lock().after_write(write, written.as_ref(), &cache_versions, depth, clock.now());
        if has_changed {
            in_flight.finish(written.as_ref());
            self.effects.written.extend(written.clone());
        }
        Ok(written)
    }

    async fn dry_run(&mut self, write: &mut Write) -> Result<Option<Object>, SourceError> {
        let writer = &self.context.writer;
        write.dry_run = true;
        let before = match write.action {
            Action::Create(_) | Action::Delete { .. } => None,
            _ => match writer.write(&write.as_noop_patch()).await {
                Err(error) if error.reason == Reason::NotFound => None,
                other => other?,
            },
        };
        let after = writer.write(write).await?;
        let may_hold_secrets = self.context.authorizer.may_read_secrets();
        let seen = &self.context.plugin_state.seen_secrets;
        let logger = &self.context.logger;
        let report = dry_run::describe_write(write, before.as_ref(), after.as_ref(), may_hold_secrets, seen, logger);
        if let Some(report) = report {
            self.dry_run_output.add(&report);
        }
        Ok(after)
    }
}

/// Describes a failed write. The server's message can quote the object, so without `get` only the log has it.
fn write_failed(write: &Write, error: SourceError, may_read: bool) -> Problem {
    let problem = Problem::from(error);
    let message = format!("cannot {write}: {}", problem.message);
    match may_read {
        true => Problem { message, ..problem },
        false => Problem { message: format!("cannot {write}: {}", problem.reason), detail: Some(message), ..problem },
    }
}
