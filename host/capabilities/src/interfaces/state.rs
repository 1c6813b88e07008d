//! The `state` interface: the plugin's key-value store.
//!
//! A replay writes a store of its own. It reads the recorded values, except under the keys that it has made its own.

use wasmtime::Result;

use crate::bindings::kubehook::plugin::state;
use crate::host_state::HostState;
use crate::problem::Problem;
use crate::transcript::{OpenStep, Sent, Step, Topic};

impl state::Host for HostState {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        let step = self.recorder.begin(|| Step::new(Topic::State, format!("get the state {key}")));
        let read = || Ok(self.context.state.get(&key));
        let value =
            if step.is_replay() && !self.recorder.is_own_key(&key) { step.answer_now(read) } else { step.end(read()) };
        Ok(value.unwrap_or_default())
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<Result<(), String>> {
        let step = self.begin_state_write("set", &key, Some(&value));
        self.recorder.note_state_write(&key);
        Ok(step.end(self.context.state.set(key, value).map_err(Problem::invalid)).map_err(|problem| problem.message))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        let step = self.begin_state_write("delete", &key, None);
        self.recorder.note_state_write(&key);
        self.context.state.delete(&key);
        step.end(Ok(())).ok();
        Ok(())
    }

    fn compare_and_swap(
        &mut self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<Result<bool, String>> {
        let step = self.begin_state_write("swap", &key, value.as_deref());
        let state = &self.context.state;
        let swap = |expected: Option<&[u8]>, value| state.compare_and_swap(key.clone(), expected, value);
        if !step.is_replay() || self.recorder.is_own_key(&key) {
            return Ok(step
                .end(swap(expected.as_deref(), value).map_err(Problem::invalid))
                .map_err(|problem| problem.message));
        }
        let current = state.get(&key);
        Ok(match step.answer_now(|| Ok(current == expected)) {
            Ok(true) => {
                self.recorder.note_state_write(&key);
                swap(current.as_deref(), value)
            }
            other => other.map_err(|problem| problem.message),
        })
    }

    fn keys(&mut self, prefix: String) -> Result<Vec<String>> {
        let step = self.recorder.begin(|| Step::new(Topic::State, format!("list the state {prefix}*")));
        let stored = self.context.state.keys(&prefix);
        if !step.is_replay() {
            return Ok(step.end(Ok(stored)).unwrap_or_default());
        }
        let recorded = step.answer_now(|| Ok(stored.clone())).unwrap_or_default();
        Ok(self.recorder.with_own_keys(recorded, stored))
    }
}

impl HostState {
    fn begin_state_write(&self, verb: &str, key: &str, value: Option<&[u8]>) -> OpenStep {
        self.recorder.begin(|| {
            let sent = Sent::State { key: key.to_owned(), value: value.map(Into::into) };
            Step::new(Topic::State, format!("{verb} the state {key}")).sending(sent)
        })
    }
}
