//! The `events` interface: the event that a handler is called with.

use std::time::Duration;

use kubehook_cluster::Projection;
use kubehook_informer::{Change, DeleteCause};
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::bindings::EventResource;
use crate::bindings::kubehook::plugin::events;
use crate::delete_reason::delete_reason;
use crate::event_id::event_id;
use crate::host_state::HostState;
use crate::{Finding, MAX_FINDINGS};

impl events::Host for HostState {}

impl events::HostEvent for HostState {
    fn subscription(&mut self, handle: Resource<EventResource>) -> Result<String> {
        Ok(self.handles.get(&handle)?.subscription.to_string())
    }

    fn id(&mut self, handle: Resource<EventResource>) -> Result<String> {
        Ok(event_id(self.handles.get(&handle)?))
    }

    fn initial(&mut self, handle: Resource<EventResource>) -> Result<bool> {
        Ok(matches!(self.handles.get(&handle)?.event.change, Change::Add { initial: true }))
    }

    fn merged(&mut self, handle: Resource<EventResource>) -> Result<bool> {
        Ok(self.handles.get(&handle)?.event.merged)
    }

    fn final_state_unknown(&mut self, handle: Resource<EventResource>) -> Result<bool> {
        Ok(matches!(self.handles.get(&handle)?.event.change, Change::Delete { final_state_unknown: true }))
    }

    async fn delete_reason(&mut self, handle: Resource<EventResource>) -> Result<Result<Option<String>, String>> {
        let call = self.handles.get(&handle)?;
        let Some(cause) = call.delete_cause() else { return Ok(Ok(None)) };
        let object = call.event.object.clone();
        let ask =
            async { Ok(delete_reason(self.context.informers.source().as_ref(), cause, &object).await?.to_owned()) };
        let reason = match cause {
            DeleteCause::Unmatched => {
                self.recorder.read(|| "get the reason of the delete".to_owned()).answer(ask).await
            }
            _ => ask.await,
        };
        Ok(reason.map(Some).map_err(|problem| format!("cannot tell whether {object} was deleted: {}", problem.message)))
    }

    fn unsubscribed(&mut self, handle: Resource<EventResource>) -> Result<bool> {
        Ok(self.handles.get(&handle)?.delete_cause() == Some(DeleteCause::Unsubscribed))
    }

    fn cause(&mut self, handle: Resource<EventResource>) -> Result<Option<String>> {
        Ok(match self.handles.get(&handle)?.event.change {
            Change::Resync { cause } => Some(cause.as_str().to_owned()),
            _ => None,
        })
    }

    fn reevaluation(&mut self, handle: Resource<EventResource>) -> Result<bool> {
        let change = &self.handles.get(&handle)?.event.change;
        Ok(self.context.is_policy && matches!(change, Change::Update { .. } | Change::Resync { .. }))
    }

    fn attempt(&mut self, handle: Resource<EventResource>) -> Result<u32> {
        Ok(self.handles.get(&handle)?.attempt)
    }

    async fn still_exists(&mut self, handle: Resource<EventResource>) -> Result<Result<bool, String>> {
        if let Err(problem) = self.check_may_send() {
            return Ok(Err(problem.message));
        }
        let object = self.handles.get(&handle)?.event.object.clone();
        let source = self.context.informers.source();
        let exists = async {
            let live = source.get(object.resource(), object.key(), &Projection::metadata_only()).await?;
            Ok(live.is_some_and(|live| live.uid() == object.uid()))
        };
        let step = self.recorder.read(|| format!("check that {object} exists"));
        Ok(step.answer(exists).await.map_err(|problem| problem.message))
    }

    fn requeue_after(&mut self, _: Resource<EventResource>, milliseconds: u64) -> Result<()> {
        self.effects.requeue_after = Some(Duration::from_millis(milliseconds));
        Ok(())
    }

    fn report(&mut self, _: Resource<EventResource>, json: String) -> Result<()> {
        match Finding::parse(&json, |message| self.context.logger.masked(message).into_owned()) {
            _ if !self.context.is_policy => {
                self.rejected_finding =
                    Some("its manifest says that it is no policy; set `policy` to true there".to_owned());
            }
            Ok(_) if self.effects.findings.len() == MAX_FINDINGS => {
                self.rejected_finding = Some(format!("one call may report {MAX_FINDINGS}"));
            }
            Ok(finding) => self.effects.findings.push(finding),
            Err(problem) => self.rejected_finding = Some(problem),
        }
        Ok(())
    }

    fn drop(&mut self, handle: Resource<EventResource>) -> Result<()> {
        self.handles.delete(handle)?;
        Ok(())
    }
}
