//! The one path of every write that a plugin makes: add a UID precondition, authorize, throttle, send and track.

mod authorize;
mod comparison;
mod event_recorder;
mod owned;
mod recorded;
mod request;
mod status;
mod submit;

use std::sync::Arc;

use kubehook_cluster::subresource::{SCALE, STATUS, TOKEN};
use kubehook_cluster::{Action, Object, Projection, Reason, Resource, SourceError, Write};
use tracing::{Level, field, info};

use self::authorize::adoption_refusal;
pub use self::authorize::authorize;
pub use self::event_recorder::{EventWriter, record_event};
pub use self::request::{WriteOptions, WriteRequest};
use crate::grants::Verb;
use crate::host_state::{CallKind, HostState};
use crate::problem::Problem;
use crate::transcript::StoredChange;
use crate::write_tracker::{Known, OwnWrite};
use crate::{TraceEvent, dry_run};

/// The `tracing` target of the line for each write that changes something.
pub const WRITE_TARGET: &str = "kubehook::write";
/// The longest field manager that an API server accepts.
const MAX_MANAGER_BYTES: usize = 128;

impl HostState {
    async fn perform_write(&mut self, request: WriteRequest) -> Result<Option<Object>, Problem> {
        let adoption_refusal = adoption_refusal(&self.context.authorizer, &request);
        let mut write = self.prepare_write(request).await?;
        let depth = self.throttle(&write).await?;
        self.check_status_is_kept(&write).await?;
        let written = match adoption_refusal {
            Some(refusal) => self.apply_without_adopting(&write, depth, refusal).await?,
            None => self.send_or_dry_run(&mut write, depth).await.map_err(|error| self.write_failed(&write, error))?,
        };
        Ok(if self.may_read(&write) { written } else { written.as_ref().map(Object::to_identity) })
    }

    /// Checks a request, and turns it into a write.
    async fn prepare_write(&mut self, mut request: WriteRequest) -> Result<Write, Problem> {
        self.check_may_send()?;
        self.add_uid_precondition(&mut request)?;
        authorize(&self.context.authorizer, &request).map_err(Problem::forbidden)?;
        let WriteRequest { kind, key, action, options } = request;
        let resource = self.resolve_scoped(&kind, key.namespace()).await?;

        let mut write = Write::new(resource, key, action, self.manager());
        write.subresource = options.subresource().map(str::to_owned);
        write.uid = options.uid;
        write.version = options.resource_version;
        if write.subresource.is_some() {
            let known = self.context.plugin_state.last_known(&kind, &write.key);
            let seen = known.object().filter(|seen| Some(seen.uid()) == write.uid.as_deref());
            write.seen_version = seen.map(|seen| seen.version().to_owned());
        }
        let logger = self.context.logger.clone();
        write.mask = Some(Arc::new(move |text| logger.masked(text).into_owned()));
        write.check_shape()?;
        Ok(write)
    }

    fn manager(&self) -> Arc<str> {
        let manager = format!("kubehook/{}", self.context.logger.plugin);
        manager[..manager.floor_char_boundary(MAX_MANAGER_BYTES)].into()
    }

    fn may_read(&self, write: &Write) -> bool {
        self.context.authorizer.allows(Verb::Get, &write.resource.kind, None, &write.key)
    }

    /// Describes a failed write. The server's message can quote the object, so without `get` only the log has it.
    fn write_failed(&self, write: &Write, error: SourceError) -> Problem {
        let problem = Problem::from(error);
        let message = format!("cannot {write}: {}", problem.message);
        match self.may_read(write) {
            true => Problem { message, ..problem },
            false => {
                Problem { message: format!("cannot {write}: {}", problem.reason), detail: Some(message), ..problem }
            }
        }
    }

    /// Gives a write to the call's own object that object's UID. Otherwise an apply would recreate it after a delete.
    ///
    /// A plugin that means to recreate the object uses create, or passes an empty `uid`.
    fn add_uid_precondition(&self, request: &mut WriteRequest) -> Result<(), Problem> {
        let WriteRequest { kind, key, action, options } = request;
        match (&self.call, action) {
            (_, Action::Delete { .. }) if options.subresource.is_some() => {
                return Err(Problem::invalid("a subresource cannot be deleted"));
            }
            (_, Action::Create(_)) if options.subresource.is_none() => {}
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
        let depth = match (trigger, &self.call) {
            (Some(trigger), CallKind::Event(event)) => write_tracker.lock().depth_of(write, event, trigger),
            _ => 0,
        };
        self.wait_for_rate_limit().await;
        Ok(depth)
    }

    async fn wait_for_rate_limit(&mut self) {
        let clock = self.context.informers.clock();
        let wait =
            self.context.plugin_state.write_tracker.lock().reserve_write(clock.now(), self.context.writes_per_second);
        if !wait.is_zero() {
            clock.sleep(wait).await;
        }
    }

    async fn send_or_dry_run(&mut self, write: &mut Write, depth: u32) -> Result<Option<Object>, SourceError> {
        if self.context.authorizer.is_dry_run() {
            return self.dry_run(write).await;
        }
        let writer = Arc::clone(&self.context.writer);
        let ((), written) = self.track(write, depth, async { Ok(((), writer.write(write).await?)) }).await?;
        Ok(written)
    }

    /// Records a write around `send`, which gives an answer of its own and the version that the write produced.
    async fn track<T>(
        &mut self,
        write: &Write,
        depth: u32,
        send: impl Future<Output = Result<(T, Option<Object>), SourceError>>,
    ) -> Result<(T, Option<Object>), SourceError> {
        let plugin_state = &self.context.plugin_state;
        let clock = self.context.informers.clock();
        // A policy's findings must follow its own writes too.
        let is_reconciling = self.dependent.is_some() && !self.context.is_policy;
        let before = (is_reconciling || self.recorder.is_on())
            .then(|| plugin_state.last_known(&write.resource.kind, &write.key));
        let informers = plugin_state.caches.informers_for(&write.resource.kind, &write.key);
        let cache_versions = informers.iter().filter_map(kubehook_informer::Informer::version).collect::<Vec<_>>();
        // If the call times out here, the write may still have been made.
        plugin_state.write_tracker.lock().before_write(write, clock.now(), &plugin_state.caches);
        let in_flight = plugin_state.host_writes.begin(write, depth, clock.now());
        let (answer, written) = send.await?;
        let has_changed =
            plugin_state.write_tracker.lock().after_write(write, written.as_ref(), &cache_versions, depth, clock.now());
        if has_changed {
            in_flight.finish(written.as_ref());
            self.effects.written.extend(written.clone());
            let reconciled = before.as_ref().filter(|_| is_reconciling);
            let own_change = reconciled.and_then(|before| comparison::own_change(write, before, written.as_ref()));
            self.effects.own_changes.extend(own_change);
            self.report_change(write, before.as_ref(), written.as_ref());
        }
        Ok((answer, written))
    }

    /// Logs a write that has changed something, and adds its result to the transcript.
    fn report_change(&self, write: &Write, before: Option<&Known>, written: Option<&Object>) {
        let (event, object) = match &self.call {
            CallKind::Event(event) if self.is_finalizing => ("finalize", Some(&event.object)),
            CallKind::Event(event) => (event.change.kind().as_str(), Some(&event.object)),
            CallKind::Other(handler) => (*handler, None),
            CallKind::Setup => ("init", None),
        };
        let plugin = &*self.context.logger.plugin;
        let verb = write.action.name();
        let target = format!("{}/{}", write.resource.kind.name(), written.map_or(&write.key, Object::key));
        let part = write.subresource.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let target = self.context.logger.masked(&target);
        info!(target: WRITE_TARGET, plugin, event, object = object.map(field::display), "{verb} {target}{part}");

        let before = match before {
            // A diff of two projections would show every field that the cache leaves out.
            Some(Known::Present(object, projection)) if *projection == Projection::default() => Some(object.clone()),
            _ => None,
        };
        let after = written
            .map(|object| if self.may_read(write) || before.is_some() { object.clone() } else { object.to_identity() });
        self.recorder.note_change(StoredChange { before, after });
    }

    async fn dry_run(&mut self, write: &mut Write) -> Result<Option<Object>, SourceError> {
        let writer = &self.context.writer;
        write.dry_run = true;
        if !honours_dry_run(write) {
            self.show_body(write);
            return Ok(Some(write.identity_in(&serde_json::Value::Null)));
        }
        let before = match write.action {
            Action::Create(_) | Action::Delete(_) => None,
            _ => match writer.write(&write.as_noop_patch()).await {
                Err(error) if error.reason == Reason::NotFound => None,
                other => other?,
            },
        };
        let after = writer.write(write).await?;
        if after.as_ref().is_some_and(Object::is_partial) {
            self.show_body(write);
            return Ok(after);
        }
        let may_hold_secrets = self.context.authorizer.may_read_secrets();
        let seen = &self.context.plugin_state.seen_secrets;
        let logger = &self.context.logger;
        let report = dry_run::describe_write(write, before.as_ref(), after.as_ref(), may_hold_secrets, seen, logger);
        if let Some(report) = report {
            self.dry_run_output.add(&report);
        }
        Ok(after)
    }

    fn show_body(&self, write: &Write) {
        let may_hold_secrets = self.context.authorizer.may_read_secrets();
        self.dry_run_output.add(&dry_run::describe_body(write, may_hold_secrets, &self.context.logger));
    }
}

/// Whether a dry run of this write is known to have no effect. An aggregated API may ignore the request for one.
fn honours_dry_run(write: &Write) -> bool {
    match write.subresource.as_deref() {
        None | Some(STATUS | SCALE) => true,
        Some(TOKEN) => false,
        Some(_) => Resource::built_in(&write.resource.kind).is_some(),
    }
}
