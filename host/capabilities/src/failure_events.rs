//! Records a Kubernetes Event on an object whose call has failed, so that its owner sees why in `kubectl describe`.
//!
//! The Events are written one at a time beside the calls, so a slow API server delays no call.
//!
//! No Event is recorded in a dry run, for a delete, for a retry in the first second, or for a call that has recorded
//! a Warning of its own on the object.

use std::sync::Arc;

use kubehook_cluster::{Action, Clock, Kind, Object, ObjectKey, Write, Writer};
use kubehook_informer::{ExpectedEvents, Informers};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tracing::warn;

use crate::grants::{Authorizer, Verb};
use crate::problem::Problem;
use crate::recent_events::{EventContent, RecentEvents};
use crate::writing::{EventWriter, WriteOptions, WriteRequest, authorize, record_event};

const REASON: &str = "PluginFailed";
/// Past this many waiting Events, a new one is dropped. Its object gets another at its next failure.
const MAX_WAITING: usize = 1000;

/// Records one plugin's failures. Dropping it ends its task.
pub struct FailureEvents(mpsc::Sender<Waiting>);

struct Waiting {
    object: Object,
    content: EventContent,
    authorizer: Authorizer,
    cluster: Arc<dyn Writer>,
    _keeps_queue_busy: ExpectedEvents,
}

impl FailureEvents {
    /// Starts the task that writes the Events, with the field manager `manager`.
    pub fn start(plugin: Arc<str>, manager: &'static str, informers: &Informers) -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        let task = format!("the failure Events of plugin `{plugin}`");
        informers.supervisor().spawn(task, write_all(waiting, plugin, manager, informers.clone()));
        Self(sender)
    }

    /// Queues an Event, if the plugin is granted one. It has the first line of `message`: the rest is for the administrator.
    pub fn record(
        &self,
        object: &Object,
        message: &str,
        authorizer: &Authorizer,
        cluster: &Arc<dyn Writer>,
        keep_queue_busy: impl FnOnce() -> ExpectedEvents,
    ) {
        let namespace = object.key().namespace().or(Some("default"));
        let is_granted =
            Kind::new("v1", "Event").is_ok_and(|kind| authorizer.allows_kind(Verb::Create, &kind, namespace));
        // An Event about an Event would lead to the next failing call.
        if !is_granted || authorizer.is_dry_run() || object.kind().name() == "Event" {
            return;
        }
        if let Ok(slot) = self.0.try_reserve() {
            slot.send(Waiting {
                content: EventContent::new(object, true, REASON.to_owned(), message.lines().next().unwrap_or_default()),
                object: object.to_identity(),
                authorizer: authorizer.clone(),
                cluster: Arc::clone(cluster),
                _keeps_queue_busy: keep_queue_busy(),
            });
        }
    }
}

async fn write_all(
    mut waiting: mpsc::Receiver<Waiting>,
    plugin: Arc<str>,
    manager: &'static str,
    informers: Informers,
) {
    let recent = Mutex::<RecentEvents>::default();
    let mut has_warned = false;
    while let Some(event) = waiting.recv().await {
        let mut writer = FailureWriter { plugin: &plugin, manager, informers: &informers, event: &event };
        match record_event(&mut writer, &recent, &event.object, event.content.clone()).await {
            Ok(()) => has_warned = false,
            Err(_) if has_warned => {}
            Err(problem) => {
                has_warned = true;
                warn!(
                    "plugin `{plugin}` cannot record its failure as an Event on {}: {}",
                    event.object, problem.message
                );
            }
        }
    }
}

struct FailureWriter<'a> {
    plugin: &'a str,
    manager: &'static str,
    informers: &'a Informers,
    event: &'a Waiting,
}

impl EventWriter for FailureWriter<'_> {
    fn plugin(&self) -> &str {
        self.plugin
    }

    fn authorizer(&self) -> &Authorizer {
        &self.event.authorizer
    }

    fn clock(&self) -> &Clock {
        self.informers.clock()
    }

    async fn write_event(&mut self, kind: &Kind, key: ObjectKey, action: Action) -> Result<Option<Object>, Problem> {
        let request = WriteRequest { kind: kind.clone(), key, action, options: WriteOptions::default() };
        // The settings may have changed since the Event was queued.
        if self.authorizer().is_dry_run() || authorize(self.authorizer(), &request).is_err() {
            return Ok(None);
        }
        let resource =
            kubehook_cluster::Resource::built_in(kind).ok_or_else(|| Problem::invalid("Events are not built in"))?;
        let write = Write::new(Arc::new(resource), request.key, request.action, self.manager);
        Ok(self.informers.with_timeout(self.event.cluster.write(&write)).await?)
    }
}
