//! The `coverage` interface: what a plugin's grants and subscriptions let it see.

use kubehook_cluster::Kind;
use kubehook_informer::EventKind;
use wasmtime::Result;

use crate::bindings::kubehook::plugin::{coverage, types};
use crate::grants::WATCH_VERBS;
use crate::host_state::HostState;
use crate::problem;

impl coverage::Host for HostState {
    fn may_watch(&mut self, api_version: String, kind: String) -> Result<bool> {
        let is_granted = |kind| WATCH_VERBS.iter().all(|verb| self.context.authorizer.allows_kind(*verb, &kind, None));
        Ok(Kind::new(&api_version, &kind).is_ok_and(is_granted))
    }

    fn covers(&mut self, subscription: String, key: types::Key) -> Result<bool> {
        let step = self.recorder.read(|| format!("check that {subscription} covers {}", problem::key_text(&key)));
        let covers = || {
            let Some(view) = self.context.plugin_state.caches.get(&subscription) else { return Ok(false) };
            // No object has an impossible key, so a miss is as true as any.
            Ok(problem::possible_key(&key).is_none_or(|key| view.informer_for(&key).is_some()))
        };
        Ok(step.answer_now(covers).unwrap_or(false))
    }

    fn delivers_adds(&mut self, subscription: String) -> Result<bool> {
        let step = self.recorder.read(|| format!("check that {subscription} delivers adds"));
        let view = self.context.plugin_state.caches.get(&subscription);
        let delivers_all = self.context.authorizer.delivered.is_none();
        let delivers_adds = delivers_all && view.is_some_and(|view| view.spec.events.contains(&EventKind::Add));
        Ok(step.answer_now(|| Ok(delivers_adds)).unwrap_or(false))
    }
}
