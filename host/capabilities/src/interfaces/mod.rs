//! The functions that a plugin imports, in one module per WIT interface.

pub mod events;
pub mod log;
pub mod metrics;
mod objects;
mod outbound;
mod reads;
mod schedule;
pub mod state;
mod subscriptions;
mod writes;

use std::sync::Arc;

use kubehook_cluster::{Kind, Reason, Resource, SourceError};
use kubehook_informer::Event;
use tracing::Level;
use wasmtime::component::ResourceTable;

use crate::bindings::kubehook::plugin::types;
use crate::dry_run::Reports;
use crate::problem::Problem;
use crate::{Effects, InstanceContext};

/// What the WIT's fallible functions return. The outer error would be a trap.
type Answer<T> = wasmtime::Result<Result<T, types::Problem>>;

/// What the host's functions work on, for one instance.
pub struct Host {
    pub context: InstanceContext,
    pub handles: ResourceTable,
    pub log: log::Log,
    /// What the running call is about.
    pub call: Call,
    /// Those of the running call.
    pub effects: Effects,
    /// Why a finding of the running call was not taken.
    pub lost_finding: Option<String>,
    pub reports: Reports,
    pub has_hooks: bool,
}

pub enum Call {
    /// `manifest`, `init` or `on-configure`, which also run in a version that may never be used.
    Setup,
    Event(Event),
    Other,
}

impl Host {
    pub fn new(context: InstanceContext, has_hooks: bool) -> Self {
        let (log, handles) = (log::Log::new(context.logger.clone()), ResourceTable::new());
        Self {
            context,
            handles,
            log,
            call: Call::Setup,
            effects: Effects::default(),
            lost_finding: None,
            reports: Reports::default(),
            has_hooks,
        }
    }

    pub fn check_started(&self) -> Result<(), Problem> {
        match self.call {
            Call::Setup => Err(Problem::invalid(
                "reads, writes and requests do not work in `init` or `on-configure`; make them in `on-synced` or a handler",
            )),
            _ => Ok(()),
        }
    }

    /// Why a kind was not resolved. Unlike a missing object, a missing kind is worth a line in the log.
    fn unresolved(&mut self, error: SourceError) -> Problem {
        if error.reason == Reason::NotFound {
            self.log.write(Level::WARN, &error.message);
        }
        error.into()
    }

    /// Finds a kind's resource. A namespace must be given exactly if it has them, or a grant for one
    /// namespace could reach a cluster-scoped object.
    pub async fn locate(&mut self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Resource>, Problem> {
        let resource = self.context.resolve(kind).await.map_err(|error| self.unresolved(error))?;
        match (resource.namespaced, namespace) {
            (true, None) => Err(Problem::invalid(format!("a {} needs a namespace", kind.name()))),
            (false, Some(_)) => Err(Problem::invalid(format!("a {} is in no namespace", kind.name()))),
            _ => Ok(resource),
        }
    }

    /// Hands a result to the plugin, and logs it if it is a refusal.
    fn answer<T>(&mut self, result: Result<T, Problem>) -> Answer<T> {
        Ok(result.map_err(|problem| {
            if problem.is_worth_a_line() {
                self.log.write(Level::WARN, problem.detail.as_ref().unwrap_or(&problem.message));
            }
            types::Problem { reason: problem.reason.to_owned(), message: problem.message }
        }))
    }
}

impl types::Host for Host {}
