//! The data in an instance's store, on which every host function is implemented.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Kind, Object, Reason, Resource, SourceError};
use kubehook_informer::Event;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::Level;
use wasmtime::component::ResourceTable;

use crate::bindings::kubehook::plugin::types;
use crate::call_log::CallLog;
use crate::dry_run::DryRunOutput;
use crate::http::MAX_OPEN_REQUESTS;
use crate::problem::Problem;
use crate::transcript::Recorder;
use crate::{AdmissionRequest, Dependent, Effects, InstanceContext, LinkedComponent, Recording};

/// How soon a policy evaluates an object again, if its findings rest on something that the host does not watch.
const UNWATCHED_READ_RESYNC: Duration = Duration::from_secs(5 * 60);

/// The return type of the WIT's fallible functions. The outer error is a trap.
pub type HostResult<T> = wasmtime::Result<Result<T, types::Problem>>;

/// The state that one instance's host functions work on.
pub struct HostState {
    pub context: InstanceContext,
    pub handles: ResourceTable,
    pub log: CallLog,
    pub recorder: Recorder,
    /// The kind of the running call.
    pub call: CallKind,
    /// Whether the running call is `on-finalize`.
    pub is_finalizing: bool,
    /// The object of the running call, if the call's cache lookups are recorded for it.
    pub dependent: Option<Dependent>,
    /// The admission request of the running call.
    pub request: Option<Arc<AdmissionRequest>>,
    pub open_requests: Arc<Semaphore>,
    /// The effects that the running call has requested so far.
    pub effects: Effects,
    /// Why a finding of the running call was rejected. The call then fails permanently.
    pub rejected_finding: Option<String>,
    pub dry_run_output: DryRunOutput,
    /// Why a request of the running call was not sent, if its answer may have decided a finding.
    pub unsent_request: Arc<Mutex<Option<String>>>,
    pub has_hooks: bool,
    /// Whether the plugin uses its SDK's default finalize handler.
    pub has_default_finalize: bool,
}

pub enum CallKind {
    /// `manifest`, `init` or `on-configure`, which also run in a version that may never be used.
    Setup,
    /// A handler for an object's event, or `on-finalize`.
    Event(Event),
    /// `on-synced`, `on-timer` or `on-request`, by the handler's name in logs.
    Other(&'static str),
}

impl HostState {
    pub fn new(context: InstanceContext, component: &LinkedComponent) -> Self {
        let recorder = Recorder::new(!matches!(context.recording, Recording::Off));
        Self {
            log: CallLog::new(context.logger.clone(), recorder.clone()),
            recorder,
            context,
            handles: ResourceTable::new(),
            call: CallKind::Setup,
            is_finalizing: false,
            dependent: None,
            request: None,
            open_requests: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)),
            effects: Effects::default(),
            rejected_finding: None,
            dry_run_output: DryRunOutput::default(),
            unsent_request: Arc::default(),
            has_hooks: component.has_hooks(),
            has_default_finalize: component.imports("subscriptions", "mark-default-finalize"),
        }
    }

    pub fn check_setup_is_over(&self) -> Result<(), Problem> {
        match self.call {
            CallKind::Setup => Err(Problem::invalid(
                "reads, writes and requests do not work in `init` or `on-configure`; make them in `on-synced` or a handler",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a request to the cluster or the network in a call that must have no side effects.
    pub fn check_may_send(&self) -> Result<(), Problem> {
        self.check_setup_is_over()?;
        if self.context.is_for_admission {
            let why = "at admission a plugin can read its caches and log, and cannot write, read live or send requests";
            return Err(Problem::forbidden(why.to_owned()));
        }
        Ok(())
    }

    /// Notes an object that the plugin is about to be given.
    pub fn note_given(&self, object: &Object) {
        if object.kind().is_secret() && (self.recorder.is_on() || self.context.authorizer.is_dry_run()) {
            self.context.plugin_state.seen_secrets.note(object);
        }
    }

    /// Notes a live read or an HTTP request. A requeue that the policy asks for itself replaces the one that this adds.
    pub fn note_unwatched_read(&mut self) {
        if self.context.is_policy && matches!(self.call, CallKind::Event(_)) {
            self.effects.requeue_after.get_or_insert(UNWATCHED_READ_RESYNC);
        }
    }

    /// Converts the failure to resolve a kind. Unlike a missing object, a missing kind is logged.
    pub fn resolve_failed(&mut self, error: SourceError) -> Problem {
        if error.reason == Reason::NotFound {
            self.log.write(Level::WARN, &error.message);
        }
        error.into()
    }

    /// Finds a kind's resource, and checks that `namespace` is given exactly if the kind is namespaced. Otherwise a
    /// grant for one namespace could reach a cluster-scoped object.
    pub async fn resolve_scoped(&mut self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Resource>, Problem> {
        let resource = self.context.resolve(kind).await.map_err(|error| self.resolve_failed(error))?;
        match (resource.namespaced, namespace) {
            (true, None) => Err(Problem::invalid(format!("a {} needs a namespace", kind.name()))),
            (false, Some(_)) => Err(Problem::invalid(format!("a {} is in no namespace", kind.name()))),
            _ => Ok(resource),
        }
    }

    /// Converts a result for the plugin, and logs it if it is a refusal.
    pub fn reply<T>(&mut self, result: Result<T, Problem>) -> HostResult<T> {
        Ok(result.map_err(|problem| {
            if problem.should_be_logged() {
                self.log.write(Level::WARN, problem.detail.as_ref().unwrap_or(&problem.message));
            }
            self.effects.delay_retry(problem.retry_after);
            types::Problem { reason: problem.reason.to_owned(), message: problem.message }
        }))
    }
}
