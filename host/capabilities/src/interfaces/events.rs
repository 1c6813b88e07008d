use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::Projection;
use kubehook_informer::{Change, Event};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::Host;
use crate::bindings::kubehook::plugin::events;
use crate::{Finding, MAX_FINDINGS};

/// What stands behind the WIT's `event`.
pub struct EventResource {
    pub subscription: Arc<str>,
    pub event: Event,
    pub attempt: u32,
}

impl events::Host for Host {}

impl events::HostEvent for Host {
    fn subscription(&mut self, occasion: Resource<EventResource>) -> Result<String> {
        Ok(self.handles.get(&occasion)?.subscription.to_string())
    }

    fn initial(&mut self, occasion: Resource<EventResource>) -> Result<bool> {
        Ok(matches!(self.handles.get(&occasion)?.event.change, Change::Add { initial: true }))
    }

    fn merged(&mut self, occasion: Resource<EventResource>) -> Result<bool> {
        Ok(self.handles.get(&occasion)?.event.merged)
    }

    fn final_state_unknown(&mut self, occasion: Resource<EventResource>) -> Result<bool> {
        Ok(matches!(self.handles.get(&occasion)?.event.change, Change::Delete { final_state_unknown: true }))
    }

    fn cause(&mut self, occasion: Resource<EventResource>) -> Result<Option<String>> {
        Ok(match self.handles.get(&occasion)?.event.change {
            Change::Resync { cause } => Some(cause.as_str().to_owned()),
            _ => None,
        })
    }

    fn attempt(&mut self, occasion: Resource<EventResource>) -> Result<u32> {
        Ok(self.handles.get(&occasion)?.attempt)
    }

    async fn still_exists(&mut self, occasion: Resource<EventResource>) -> Result<Result<bool, String>> {
        let object = self.handles.get(&occasion)?.event.object.clone();
        let live =
            self.context.informers.source().get(object.resource(), object.key(), &Projection::metadata_only()).await;
        Ok(live.map(|live| live.is_some_and(|live| live.uid() == object.uid())).map_err(|error| error.to_string()))
    }

    fn requeue_after(&mut self, _: Resource<EventResource>, milliseconds: u64) -> Result<()> {
        self.effects.requeue_after = Some(Duration::from_millis(milliseconds));
        Ok(())
    }

    fn report(&mut self, _: Resource<EventResource>, json: String) -> Result<()> {
        match Finding::parse(&json, &self.context.logger) {
            _ if !self.context.is_policy => {
                self.lost_finding =
                    Some("its manifest says that it is no policy; set `policy` to true there".to_owned());
            }
            Ok(_) if self.effects.findings.len() == MAX_FINDINGS => {
                self.lost_finding = Some(format!("one call may report {MAX_FINDINGS}"));
            }
            Ok(finding) => self.effects.findings.push(finding),
            Err(problem) => self.lost_finding = Some(problem),
        }
        Ok(())
    }

    fn drop(&mut self, occasion: Resource<EventResource>) -> Result<()> {
        self.handles.delete(occasion)?;
        Ok(())
    }
}
